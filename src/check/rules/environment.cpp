// Rules on installed environments: what the system adds or is missing, and packages that conflict.
#include "check/rules.hpp"
#include "wheelfix/check/causes.hpp"
#include "wheelfix/elf/relocations.hpp"
#include "wheelfix/gpu/driver.hpp"
#include "wheelfix/python/names.hpp"
#include "wheelfix/resolve/loader.hpp"
#include "wheelfix/tree/read_disk.hpp"
#include "wheelfix/wheel/version.hpp"

namespace wheelfix::check {

// Problems caused by what the environment's system has or is missing. A clean system has none of these.

namespace {

using resolve::Edge;
using resolve::Load;

bool uses_cuda(const Load& load, const gpu::Catalogue& catalogue) {
  return std::ranges::any_of(load.edges, [&](const Edge& edge) {
    return edge.name() == kDriverLibrary ||
           (edge.has_target() && !catalogue.cuda_majors(gpu::unhashed(edge.name())).empty());
  });
}

/// Returns a finding if the first copy of the driver library that the loader finds is unusable.
std::optional<Finding> find_driver_problem(const System& system) {
  const Strings copies = system.copies_of(kDriverLibrary);
  if (copies.empty()) return std::nullopt;
  const std::string& first = copies.front();
  const std::string real = system.root.real_path(first);
  const tree::FilePtr file = tree::file_on_disk(system.root.on_disk(first), first);
  const std::string version = driver_version_of(system.root, first);
  const bool is_on_path = std::ranges::count(system.library_path, directory_of(first), &PathEntry::directory) != 0;
  const std::string hint = is_on_path ? remove_from_library_path_hint(system, directory_of(first))
                                      : fmt::format("`rm {} && ldconfig`", shell_word(first));
  const auto problem = [&](Severity severity, const std::string& message, const std::string& reason) {
    Finding finding{Rule::driver, severity, "", message, hint, {first}};
    return finding.with_note(reason);
  };
  if (!file || !file->elf_info())
    return problem(Severity::error, fmt::format("invalid NVIDIA driver library `{}`: not an ELF file", first),
                   "an image that was built under NVIDIA's container runtime keeps such placeholder files");
  // On a system with no driver, the stub is there on purpose, so that packages can be built and imported.
  if (resolve::is_stub(first) || resolve::is_stub(real))
    return problem(copies.size() > 1 ? Severity::error : Severity::warning,
                   fmt::format("the CUDA toolkit's stub `{}` is loaded instead of the NVIDIA driver", first),
                   "every CUDA call fails with the stub");
  if (!version.empty() && gpu::is_older_driver(version, system.driver))
    return problem(
        Severity::error, fmt::format("incompatible NVIDIA driver library `{}`", first),
        fmt::format("the loader finds this copy first, and its version, {}, is older than the system's driver, {}",
                    version, system.driver));
  return std::nullopt;
}

/// Returns "9.20" for the version 9.20.0.48 or the file `libcudnn.so.9.20.0`, or "" if there is no minor version.
std::string minor_version(const std::string& text) {
  const Strings numbers = split(is_library_name(text) ? LibraryName(text).version : text, ".");
  return numbers.size() < 2 ? "" : numbers[0] + "." + numbers[1];
}

void check_component_version(const RuleContext& context, const resolve::Library& owner, const std::string& name,
                             Report& report) {
  // A name that includes a minor version, such as that of NVRTC's builtins, cannot resolve to another version.
  if (!minor_version(name).empty()) return;
  const Strings copies = context.system.copies_of(name);
  if (copies.empty() || !context.installation.own_named(name).empty()) return;
  if (!mentions(owner.file->content(), LibraryName(name).bare()) || !report.first(name, "")) return;
  const std::string system_version = minor_version(base_name(context.system.root.real_path(copies[0])));
  const std::string package_version = minor_version(context.package().metadata.get("Version"));
  if (system_version == package_version) return;
  const bool is_certain = !system_version.empty();
  const std::string package = context.installation.describe(owner.distribution);
  report
      .add(is_certain ? Severity::error : Severity::warning, owner.name,
           is_certain ? fmt::format("loads the system's `{}`, whose version does not match {}", copies[0], package)
                      : fmt::format("loads the system's `{}`, whose version may not match {}", copies[0], package),
           {"uninstall the system's copy of the product",
            "install the same version on the system and in the environment"})
      .with_note(fmt::format("this file opens `{}` at run time, and {} does not include that library", name, package))
      .about({name});
}

/// Returns true if `ctypes.util.find_library` might find the library. That function accepts any major version, and
/// searches directories that `ld.so.cache` does not cover.
bool has_library_like(const RuleContext& context, const std::string& library) {
  const std::string glob = LibraryName(library).stem + ".so*";
  const Sysroot& root = context.system.root;
  const auto contains_library = [&](const std::string& prefix) {
    return !prefix.empty() &&
           (!root.glob(prefix, "lib*/" + glob).empty() || !root.glob(prefix, "lib/*-linux-*/" + glob).empty());
  };
  return !context.installation.locate(glob).empty() ||
         std::ranges::any_of(context.system.library_names(), [&](const auto& name) { return matches(glob, name); }) ||
         std::ranges::any_of(Strings{context.options.python_prefix, "/", "/usr", "/usr/local"}, contains_library);
}

}  // namespace

std::string remove_from_library_path_hint(const System& system, const std::string& directory) {
  const Sysroot& root = system.root;
  Strings others;
  for (const PathEntry& entry : system.library_path) {
    if (root.real_path(entry.directory) != root.real_path(directory)) others.push_back(entry.directory);
  }
  const std::string command =
      others.empty() ? "unset LD_LIBRARY_PATH" : "export LD_LIBRARY_PATH=" + shell_word(join(others, ":"));
  return fmt::format("`{}`, so that the libraries in {} are not used", command, shell_word(directory));
}

void check_installed_driver(const RuleContext& context, Report& report) {
  const std::optional<Finding> problem = context.is_installed() ? find_driver_problem(context.system) : std::nullopt;
  if (!problem) return;
  for (const Load& load : context.graph.loads()) {
    if (!uses_cuda(load, context.catalogue) || !report.first(load.root->distribution, "")) continue;
    Finding& finding = report.add(problem->severity, load.root->name, problem->message, problem->hints);
    finding.notes = problem->notes;
    finding.about(problem->subjects).at = context.at(load, 0);
  }
}

void check_sanitizer(const RuleContext& context, Report& report) {
  if (has(context.system.variable("ASAN_OPTIONS"), "verify_asan_link_order=0")) return;
  context.for_each_dependency([&](const Load& load, const Edge& edge) {
    if (!edge.has_target() || edge.dependency->for_program || edge.reason->kind == resolve::Reason::Kind::at_start ||
        !matches_any(known_causes().must_come_first, gpu::unhashed(edge.name())))
      return;
    report
        .error(edge.dependency->by->name, fmt::format("depends on the sanitizer runtime `{}`", edge.name()),
               {context.is_installed()
                    ? fmt::format("`export LD_PRELOAD={} ASAN_OPTIONS=detect_leaks=0`, to load the runtime first",
                                  shell_word(load.library(edge.to).location))
                    : "",
                "use a build without `-fsanitize`"})
        .with_note("the runtime aborts the process unless it is loaded at startup")
        .about({edge.name()})
        .at = context.at(load, edge);
  });
}

/// A vendor library may dlopen a component that its wheel does not include, and then get the system's copy.
void check_system_components(const RuleContext& context, Report& report) {
  if (!context.is_installed()) return;
  std::optional<Strings> names;
  for (const resolve::LibraryPtr& owner : context.distribution->libraries) {
    for (const auto& [glob, need] : resolve::companion_patterns(*owner, context.catalogue)) {
      if (need == resolve::Need::optional) continue;  // part of another product, so any version works
      if (!names) names = context.system.library_names();
      for (const std::string& name : *names) {
        if (name.starts_with("lib") && matches(glob, name)) check_component_version(context, *owner, name, report);
      }
    }
  }
}

void check_opened_by_name(const RuleContext& context, Report& report) {
  if (!context.is_installed()) return;
  const auto is_installed = [&](const std::string& name) { return context.installation.package(name) != nullptr; };
  for (const Causes::Opening& opening : known_causes().opening) {
    if (opening.distribution != context.distribution->name || std::ranges::any_of(opening.unless, is_installed))
      continue;
    for (const std::string& library : opening.libraries) {
      if (matches_any(context.options.exclude, library) || has_library_like(context, library)) continue;
      report
          .error("", fmt::format("required system library `{}` not found", library),
                 "install the system package that provides the library")
          .with_note(fmt::format("{} opens the library when it is imported", opening.distribution))
          .about({library});
    }
  }
}

void check_compiler(const RuleContext& context, Report& report) {
  if (!context.is_installed()) return;
  const System& system = context.system;
  for (const Causes::Compiling& compiling : known_causes().compiling) {
    if (compiling.distribution != context.distribution->name) continue;
    const std::string reason = fmt::format("{} compiles C code when its first kernel runs", compiling.distribution);
    const auto is_on_path = [&](const std::string& program) { return !system.find_program(program).empty(); };
    if (system.variable(compiling.variable).empty() && std::ranges::none_of(compiling.programs, is_on_path)) {
      report.warning("", "no C compiler found on PATH", "install a C compiler")
          .with_note(reason)
          .about(compiling.programs);
    }
    const std::string& prefix = context.options.python_prefix;
    if (!prefix.empty() && system.root.glob(prefix, "include/python3*/Python.h").empty()) {
      report.warning("", "Python's headers (`Python.h`) not found", "install Python's development package")
          .with_note(reason)
          .about({"Python.h"});
    }
  }
}

// Conflicts between distributions that each work alone, but not in the same process.

namespace {

using resolve::Library;

/// The file that a library name resolves to, in the first load of a distribution that has this dependency.
struct Binding {
  const Load* load;
  const Edge* edge;

  [[nodiscard]] const Library& library() const { return load->library(edge->to); }
  [[nodiscard]] const std::string& distribution() const { return load->root->distribution; }
};

/// Returns the bindings of each library name that resolves to more than one file.
std::map<std::string, std::vector<Binding>> find_conflicting_bindings(const resolve::Graph& graph) {
  std::map<std::string_view, std::set<const tree::File*>> files;
  graph.for_each_dependency([&](const Load& load, const Edge& edge) {
    if (edge.has_target()) files[edge.name()].insert(load.library(edge.to).file.get());
  });
  std::map<std::string, std::vector<Binding>> bindings;
  std::set<std::pair<const resolve::Dependency*, std::string_view>> seen;
  for (const Load& load : graph.loads()) {
    if (load.has_missing_library()) continue;
    for (const Edge& edge : load.edges) {
      const bool has_rival = edge.has_target() && edge.need() == resolve::Need::needed && files[edge.name()].size() > 1;
      if (has_rival && seen.emplace(edge.dependency, load.root->distribution).second)
        bindings[edge.name()].push_back({&load, &edge});
    }
  }
  return bindings;
}

/// Returns the symbols that the dependent imports from its own copy of the library, and that neither the `other` copy
/// nor any other loaded library defines.
Strings symbols_missing_from(const Library& other, const Binding& binding) {
  Strings missing;
  for (const elf::Import& import : binding.edge->dependency->by->elf_info().imports) {
    const auto provides = [&](const Library& library) {
      return library.elf_info().exports.provides(import.name, import.version);
    };
    const auto also_provides = [&](const resolve::Node& node) {
      return node.library != &binding.library() && provides(*node.library);
    };
    if (!import.weak && provides(binding.library()) && !provides(other) &&
        std::ranges::none_of(binding.load->nodes, also_provides))
      missing.push_back(import.spelled());
  }
  return missing;
}

/// Returns the package that a user would import to load a root: `scipy.fft` for `scipy/fft/_pocketfft/pypocketfft.so`.
std::string public_package_of(const RuleContext& context, const Library& root) {
  const std::string module = python::module_name_of(context.installation.distribution_of(root).path_of(root.name));
  if (module.empty()) return root.distribution;
  return has(module, ".") ? module.substr(0, std::min(module.find("._"), module.rfind('.'))) : module;
}

void check_import_pair(const RuleContext& context, const Binding& binding, const Binding& rival,
                       const std::vector<Binding>& all, Report& report) {
  const std::string& name = binding.edge->name();
  const Strings missing = symbols_missing_from(rival.library(), binding);
  if (missing.empty() || !report.first(binding.distribution(), name)) return;
  const bool fails_both_ways = std::ranges::any_of(all, [&](const Binding& other) {
    return other.distribution() == rival.distribution() && !symbols_missing_from(binding.library(), other).empty();
  });
  const std::string hint =
      fails_both_ways
          ? fmt::format("use {} and {} in separate processes, because neither import order works",
                        binding.distribution(), rival.distribution())
          : fmt::format("import {} before {}", public_package_of(context, *binding.load->root), rival.distribution());
  Finding& finding = report.warning(binding.load->root->name,
                                    fmt::format("cannot be loaded after {} is imported: conflicting copies of `{}`",
                                                context.installation.describe(rival.distribution()), name),
                                    hint);
  finding.with_note(
      fmt::format("the loader reuses `{}`, which does not define {}", rival.library().name, format_list(missing, 2)));
  finding.cause = fmt::format("{} {}", rival.library().name, format_list(missing, 2));
  finding.about({name, rival.distribution()}).at = context.at(*binding.load, 0);
}

/// A library that exports a given symbol, with the first load of a distribution that includes the library.
struct Definer {
  const Load* load;
  const Library* library;
};

std::map<std::string, Definer> definers_by_distribution(const resolve::Graph& graph, const std::string& symbol) {
  std::map<std::string, Definer> definers;
  for (const Load& load : graph.loads()) {
    if (definers.contains(load.root->distribution) || load.has_missing_library()) continue;
    for (const resolve::Node& node : load.nodes) {
      if (node.library->elf_info().exports.provides(symbol))
        definers.try_emplace(load.root->distribution, &load, node.library);
    }
  }
  return definers;
}

/// Returns true if a source file of the root's distribution uses RTLD_GLOBAL, either for its imports or in a file that
/// names the library.
bool is_loaded_globally(const RuleContext& context, const Definer& definer) {
  const auto names_library = [&](const python::Literal& literal) {
    return has(literal.text, definer.library->file_name()) || has(literal.text, definer.load->root->file_name());
  };
  const auto opens_globally = [&](const tree::FilePtr& file) {
    if (!resolve::is_python_source(*file) || python::is_test(file->name())) return false;
    const std::string text = text_of(file->content());
    if (!has(text, "RTLD_GLOBAL")) return false;
    const python::Source source = python::scan_source(text);
    return source.loads_globally && (source.sets_import_flags || std::ranges::any_of(source.literals, names_library));
  };
  return std::ranges::any_of(context.installation.distribution(definer.load->root->distribution)->files,
                             opens_globally);
}

/// Returns true if `library`'s references to `symbol` would bind to `global`. Symbol versions and `-Bsymbolic` both
/// prevent that.
bool would_bind_to(const Library& global, const Library& library, const std::string& symbol) {
  const Strings& versions = library.elf_info().versions_defined;
  const auto provides_version = [&](const std::string& version) {
    return global.elf_info().exports.provides(symbol, version);
  };
  return global.file != library.file && (versions.empty() || std::ranges::any_of(versions, provides_version)) &&
         with_context(library.name, [&] { return elf::looks_up_symbol(library.file->content(), symbol); });
}

/// Returns the extension modules that were built for the older ABI. The affected code may be in a library that the
/// module depends on, as in pyarrow.
std::vector<resolve::LibraryPtr> modules_built_for(const Causes::Generation& generation,
                                                   const resolve::Distribution& distribution) {
  std::set<std::string> old;
  for (const resolve::LibraryPtr& library : distribution.libraries) {
    const bool may_import =
        library->is_extension_module() ||
        std::ranges::count(library->elf_info().imports, "PyImport_ImportModule", &elf::Import::name) != 0;
    const Content& content = library->file->content();
    if (!may_import || python::is_test(library->name) || !mentions(content, generation.holds) ||
        mentions(content, generation.lacks))
      continue;
    old.insert(library->is_extension_module() ? library->name
                                              : library->linkage().soname.value_or(library->file_name()));
  }
  std::vector<resolve::LibraryPtr> modules;
  const auto is_old = [&](const std::string& name) { return old.contains(name); };
  std::ranges::copy_if(distribution.libraries, std::back_inserter(modules), [&](const resolve::LibraryPtr& library) {
    return library->is_extension_module() && !python::is_test(library->name) &&
           (is_old(library->name) || std::ranges::any_of(library->linkage().needed, is_old));
  });
  return modules;
}

}  // namespace

/// Packages share many symbols harmlessly, such as C++ templates, so this checks only code that is known to conflict.
void check_global_symbols(const RuleContext& context, Report& report) {
  if (!context.is_installed()) return;
  for (const auto& [code, symbol] : known_causes().unmixable) {
    const std::map<std::string, Definer> definers = definers_by_distribution(context.graph, symbol);
    if (definers.size() < 2) continue;
    for (const auto& [first, global] : definers) {
      if (!is_loaded_globally(context, global)) continue;
      for (const auto& [second, definer] : definers) {
        if (!would_bind_to(*global.library, *definer.library, symbol) || !report.first(second, code)) continue;
        report
            .warning(definer.load->root->name,
                     fmt::format("will crash if loaded after {} is imported: conflicting builds of {}",
                                 context.installation.describe(first), code),
                     fmt::format("import {} before {}", public_package_of(context, *definer.load->root), first))
            .with_note(fmt::format("{} loads `{}` with RTLD_GLOBAL, so this file's calls bind to that build of {}",
                                   first, global.library->name, code))
            .about({code, first})
            .at = context.at(*definer.load, 0);
      }
    }
  }
}

void check_import_order(const RuleContext& context, Report& report) {
  // Hundreds of packages may each bundle a library with the same name. The first few copies are enough to show a
  // conflict.
  constexpr std::size_t kMostRivals = 8;
  if (!context.is_installed() && !context.options.together) return;
  for (const auto& [name, bindings] : find_conflicting_bindings(context.graph)) {
    std::vector<Binding> rivals;
    for (const Binding& binding : bindings) {
      const auto is_same = [&](const Binding& other) { return other.library().file == binding.library().file; };
      if (rivals.size() < kMostRivals && std::ranges::none_of(rivals, is_same)) rivals.push_back(binding);
    }
    for (const Binding& binding : bindings) {
      for (const Binding& rival : rivals) {
        if (rival.distribution() != binding.distribution() && rival.library().file != binding.library().file)
          check_import_pair(context, binding, rival, bindings, report);
      }
    }
  }
}

void check_generation(const RuleContext& context, Report& report) {
  for (const Causes::Generation& generation : known_causes().generations) {
    const wheel::Package* installed = context.installation.package(generation.distribution);
    const auto version =
        installed == nullptr ? std::nullopt : wheel::Version::parse(installed->metadata.get("Version"));
    if (!version || !wheel::satisfies_specifier(generation.versions, *version) ||
        context.distribution->name == generation.distribution)
      continue;
    const bool still_imports = contains(generation.survivors, context.distribution->name);
    const std::string current = context.installation.describe(generation.distribution);
    const std::string message =
        still_imports ? fmt::format("built for `{}`, so calls that use {} will fail", generation.built_for, current)
                      : fmt::format("built for `{}`, and cannot be imported with {}", generation.built_for, current);
    for (const resolve::LibraryPtr& file : modules_built_for(generation, *context.distribution)) {
      Finding& finding =
          report.add(still_imports ? Severity::warning : Severity::error, file->name, message,
                     {fmt::format("rebuild the module with `{}{}`", generation.distribution, generation.versions),
                      fmt::format("alternatively, change the requirement to `{}`", generation.built_for)});
      finding.about({generation.built_for}).cause = generation.built_for;
    }
  }
}

}  // namespace wheelfix::check
