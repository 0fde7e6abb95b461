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

// What the machine that an environment lies on puts in its way, or lacks. A clean machine has none of this.

namespace {

using resolve::Edge;
using resolve::Load;

bool uses_cuda(const Load& load, const gpu::Catalogue& catalogue) {
  return std::ranges::any_of(load.edges, [&](const Edge& edge) {
    return edge.name() == kDriverLibrary ||
           (edge.has_target() && !catalogue.cuda_majors(gpu::unhashed(edge.name())).empty());
  });
}

/// What is wrong with the first copy of the driver's library, if anything.
std::optional<Finding> judge_driver(const System& machine) {
  const Strings copies = machine.copies_of(kDriverLibrary);
  if (copies.empty()) return std::nullopt;
  const std::string& first = copies.front();
  const std::string real = machine.root.real_path(first);
  const tree::FilePtr file = tree::file_on_disk(machine.root.on_disk(first), first);
  const std::string version = driver_version_of(machine.root, first);
  const bool is_on_path = std::ranges::count(machine.library_path, directory_of(first), &PathEntry::directory) != 0;
  const std::string remedy = is_on_path ? take_off_library_path(machine, directory_of(first))
                                        : fmt::format("`rm {} && ldconfig`", shell_word(first));
  const auto fault = [&](Severity severity, const std::string& what) {
    return Finding{Rule::driver, severity, "", fmt::format("the driver that it gets is `{}`, {}", first, what),
                   remedy,       {first}};
  };
  if (!file || !file->elf_info())
    return fault(Severity::error,
                 "which is no library; an image that was built under NVIDIA's runtime keeps such files");
  // On a machine that has no driver, a stub is there so that things can be built and imported.
  if (resolve::is_stub(first) || resolve::is_stub(real))
    return fault(copies.size() > 1 ? Severity::error : Severity::warning,
                 "the toolkit's stub, with which every call fails");
  if (!version.empty() && gpu::is_older_driver(version, machine.driver))
    return fault(Severity::error,
                 fmt::format("of release {}, which refuses the machine's own, {}", version, machine.driver));
  return std::nullopt;
}

/// "9.20" for the release 9.20.0.48, and for the file `libcudnn.so.9.20.0`. "" if it shows less.
std::string minor_release(const std::string& text) {
  const Strings numbers = split(is_library_name(text) ? LibraryName(text).version : text, ".");
  return numbers.size() < 2 ? "" : numbers[0] + "." + numbers[1];
}

void judge_part(const RuleContext& subject, const resolve::Library& owner, const std::string& name, Report& report) {
  // A name with a minor release in it, as that of NVRTC's built-ins, is opened by that release alone.
  if (!minor_release(name).empty()) return;
  const Strings copies = subject.machine.copies_of(name);
  if (copies.empty() || !subject.installation.own_named(name).empty()) return;
  if (!mentions(owner.file->content(), LibraryName(name).bare()) || !report.first(name, "")) return;
  const std::string theirs = minor_release(base_name(subject.machine.root.real_path(copies[0])));
  const std::string ours = minor_release(subject.package().metadata.get("Version"));
  if (theirs == ours) return;
  report
      .add(theirs.empty() ? Severity::warning : Severity::error, owner.name,
           fmt::format("it opens `{}`, which {} lacks, and gets this machine's `{}`, {} another release", name,
                       subject.installation.describe(owner.distribution), copies[0],
                       theirs.empty() ? "perhaps of" : "of"),
           "remove the machine's copy of that product, or install the same release of both")
      .about({name});
}

/// `ctypes.util.find_library` takes any major version, and looks in places where the loader's cache does not.
bool has_library_like(const RuleContext& subject, const std::string& library) {
  const std::string glob = LibraryName(library).stem + ".so*";
  const Sysroot& root = subject.machine.root;
  const auto holds_it = [&](const std::string& prefix) {
    return !prefix.empty() &&
           (!root.glob(prefix, "lib*/" + glob).empty() || !root.glob(prefix, "lib/*-linux-*/" + glob).empty());
  };
  return !subject.installation.locate(glob).empty() ||
         std::ranges::any_of(subject.machine.library_names(), [&](const auto& it) { return matches(glob, it); }) ||
         std::ranges::any_of(Strings{subject.options.python_prefix, "/", "/usr", "/usr/local"}, holds_it);
}

}  // namespace

std::string take_off_library_path(const System& machine, const std::string& directory) {
  const Sysroot& root = machine.root;
  Strings others;
  for (const PathEntry& entry : machine.library_path) {
    if (root.real_path(entry.directory) != root.real_path(directory)) others.push_back(entry.directory);
  }
  const std::string command =
      others.empty() ? "unset LD_LIBRARY_PATH" : "export LD_LIBRARY_PATH=" + shell_word(join(others, ":"));
  return fmt::format("`{}`, to take {} out of it", command, shell_word(directory));
}

void check_installed_driver(const RuleContext& subject, Report& report) {
  const std::optional<Finding> fault = subject.is_installed() ? judge_driver(subject.machine) : std::nullopt;
  if (!fault) return;
  for (const Load& load : subject.graph.loads()) {
    if (!uses_cuda(load, subject.catalogue) || !report.first(load.root->distribution, "")) continue;
    report.add(fault->severity, load.root->name, fault->message, fault->hints).about(fault->subjects).at =
        subject.at(load, 0);
  }
}

void check_sanitizer(const RuleContext& subject, Report& report) {
  if (has(subject.machine.variable("ASAN_OPTIONS"), "verify_asan_link_order=0")) return;
  subject.for_each_dependency([&](const Load& load, const Edge& edge) {
    if (!edge.has_target() || edge.dependency->for_program || edge.reason->kind == resolve::Reason::Kind::at_start ||
        !matches_any(known_causes().must_come_first, gpu::unhashed(edge.name())))
      return;
    report
        .error(edge.dependency->by->name,
               fmt::format("it needs `{}`, a sanitizer's runtime, which ends a process that did not start with it",
                           edge.name()),
               fmt::format("`export LD_PRELOAD={} ASAN_OPTIONS=detect_leaks=0`, or use a build without `-fsanitize`",
                           shell_word(load.library(edge.to).name)))
        .about({edge.name()})
        .at = subject.at(load, edge);
  });
}

/// A vendor's library may try a part that its wheel does not ship, and then finds the machine's.
void check_foreign_parts(const RuleContext& subject, Report& report) {
  if (!subject.is_installed()) return;
  std::optional<Strings> names;
  for (const resolve::LibraryPtr& owner : subject.distribution->libraries) {
    for (const auto& [glob, need] : resolve::companion_patterns(*owner, subject.catalogue)) {
      if (need == resolve::Need::optional) continue;  // another product's, of which any release will do
      if (!names) names = subject.machine.library_names();
      for (const std::string& name : *names) {
        if (name.starts_with("lib") && matches(glob, name)) judge_part(subject, *owner, name, report);
      }
    }
  }
}

void check_opened_by_name(const RuleContext& subject, Report& report) {
  if (!subject.is_installed()) return;
  const auto is_installed = [&](const std::string& name) { return subject.installation.package(name) != nullptr; };
  for (const Causes::Opening& opening : known_causes().opening) {
    if (opening.distribution != subject.distribution->name || std::ranges::any_of(opening.unless, is_installed))
      continue;
    for (const std::string& library : opening.libraries) {
      if (matches_any(subject.options.exclude, library) || has_library_like(subject, library)) continue;
      report.error("", fmt::format("importing it opens `{}`, which this machine lacks", library), "install that")
          .about({library});
    }
  }
}

void check_compiler(const RuleContext& subject, Report& report) {
  if (!subject.is_installed()) return;
  const System& machine = subject.machine;
  for (const Causes::Compiling& compiling : known_causes().compiling) {
    if (compiling.distribution != subject.distribution->name) continue;
    const auto is_there = [&](const std::string& program) { return !machine.find_program(program).empty(); };
    if (machine.variable(compiling.variable).empty() && std::ranges::none_of(compiling.programs, is_there)) {
      report.warning("", "it compiles C when its first kernel runs, and there is no compiler on PATH", "install one")
          .about(compiling.programs);
    }
    const std::string& prefix = subject.options.python_prefix;
    if (!prefix.empty() && machine.root.glob(prefix, "include/python3*/Python.h").empty()) {
      report
          .warning("", "it compiles C when its first kernel runs, and Python's headers are not installed",
                   "install them")
          .about({"Python.h"});
    }
  }
}

// Distributions that each work alone, and not beside one another.

namespace {

using resolve::Library;

/// One way in which a name is loaded, in the first load of some distribution that has it.
struct Claim {
  const Load* load;
  const Edge* edge;

  [[nodiscard]] const Library& library() const { return load->library(edge->to); }
  [[nodiscard]] const std::string& distribution() const { return load->root->distribution; }
};

/// By name, the claims of the names that lead to several files.
std::map<std::string, std::vector<Claim>> find_rival_claims(const resolve::Graph& graph) {
  std::map<std::string_view, std::set<const tree::File*>> files;
  graph.for_each_dependency([&](const Load& load, const Edge& edge) {
    if (edge.has_target()) files[edge.name()].insert(load.library(edge.to).file.get());
  });
  std::map<std::string, std::vector<Claim>> claims;
  std::set<std::pair<const resolve::Dependency*, std::string_view>> seen;
  for (const Load& load : graph.loads()) {
    if (load.lacks_library()) continue;
    for (const Edge& edge : load.edges) {
      const bool has_rival = edge.has_target() && edge.need() == resolve::Need::needed && files[edge.name()].size() > 1;
      if (has_rival && seen.emplace(edge.dependency, load.root->distribution).second)
        claims[edge.name()].push_back({&load, &edge});
    }
  }
  return claims;
}

/// What the claim's file takes from its own copy, and would not find in the other or anywhere else.
Strings lacking_in(const Library& other, const Claim& claim) {
  Strings lacking;
  for (const elf::Import& import : claim.edge->dependency->by->elf_info().imports) {
    const auto provides = [&](const Library& library) {
      return library.elf_info().exports.provides(import.name, import.version);
    };
    const auto stands_in = [&](const resolve::Node& node) {
      return node.library != &claim.library() && provides(*node.library);
    };
    if (!import.weak && provides(claim.library()) && !provides(other) &&
        std::ranges::none_of(claim.load->nodes, stands_in))
      lacking.push_back(import.spelled());
  }
  return lacking;
}

/// What a user would import to load a root: `scipy.fft` for `scipy/fft/_pocketfft/pypocketfft.so`.
std::string public_package_of(const RuleContext& subject, const Library& root) {
  const std::string module = python::module_name_of(subject.installation.distribution_of(root).path_of(root.name));
  if (module.empty()) return root.distribution;
  return has(module, ".") ? module.substr(0, std::min(module.find("._"), module.rfind('.'))) : module;
}

void judge_order(const RuleContext& subject, const Claim& claim, const Claim& rival, const std::vector<Claim>& all,
                 Report& report) {
  const std::string& name = claim.edge->name();
  const Strings lacking = lacking_in(rival.library(), claim);
  if (lacking.empty() || !report.first(claim.distribution(), name)) return;
  const bool fails_both_ways = std::ranges::any_of(all, [&](const Claim& it) {
    return it.distribution() == rival.distribution() && !lacking_in(claim.library(), it).empty();
  });
  const std::string hint =
      fails_both_ways
          ? fmt::format("no order works: use {} and {} in separate processes", claim.distribution(),
                        rival.distribution())
          : fmt::format("import {} before {}", public_package_of(subject, *claim.load->root), rival.distribution());
  Finding& finding =
      report.warning(claim.load->root->name,
                     fmt::format("it fails after {} is imported, since `{}` is then `{}`, which lacks {}",
                                 subject.installation.describe(rival.distribution()), name, rival.library().name,
                                 format_list(lacking, 2)),
                     hint);
  finding.about({name, rival.distribution()}).at = subject.at(*claim.load, 0);
}

/// A library that exports some symbol, in the first load of a distribution that has one.
struct Definer {
  const Load* load;
  const Library* library;
};

std::map<std::string, Definer> definers_by_distribution(const resolve::Graph& graph, const std::string& symbol) {
  std::map<std::string, Definer> definers;
  for (const Load& load : graph.loads()) {
    if (definers.contains(load.root->distribution) || load.lacks_library()) continue;
    for (const resolve::Node& node : load.nodes) {
      if (node.library->elf_info().exports.provides(symbol))
        definers.try_emplace(load.root->distribution, &load, node.library);
    }
  }
  return definers;
}

/// Whether some source of the root's distribution has RTLD_GLOBAL for its imports, or beside the name of the library.
bool is_loaded_globally(const RuleContext& subject, const Definer& definer) {
  const auto names_it = [&](const python::Literal& literal) {
    return has(literal.text, definer.library->file_name()) || has(literal.text, definer.load->root->file_name());
  };
  const auto loads_it = [&](const tree::FilePtr& file) {
    if (!resolve::is_python_source(*file) || python::is_test(file->name())) return false;
    const std::string text = text_of(file->content());
    if (!has(text, "RTLD_GLOBAL")) return false;
    const python::Source source = python::scan_source(text);
    return source.loads_globally && (source.sets_import_flags || std::ranges::any_of(source.literals, names_it));
  };
  return std::ranges::any_of(subject.installation.distribution(definer.load->root->distribution)->files, loads_it);
}

/// Versioned symbols and `-Bsymbolic` each keep a library to its own copy.
bool would_bind_to(const Library& global, const Library& library, const std::string& symbol) {
  const Strings& versions = library.elf_info().versions_defined;
  const auto serves = [&](const std::string& version) { return global.elf_info().exports.provides(symbol, version); };
  return global.file != library.file && (versions.empty() || std::ranges::any_of(versions, serves)) &&
         with_context(library.name, [&] { return elf::looks_up_symbol(library.file->content(), symbol); });
}

/// The code that is built for it may lie in a library that the module needs, as pyarrow's does.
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

/// Packages share many symbols with no harm, as C++ templates do. So only code that is known not to mix counts.
void check_global_symbols(const RuleContext& subject, Report& report) {
  if (!subject.is_installed()) return;
  for (const auto& [code, symbol] : known_causes().unmixable) {
    const std::map<std::string, Definer> definers = definers_by_distribution(subject.graph, symbol);
    if (definers.size() < 2) continue;
    for (const auto& [first, global] : definers) {
      if (!is_loaded_globally(subject, global)) continue;
      for (const auto& [second, it] : definers) {
        if (!would_bind_to(*global.library, *it.library, symbol) || !report.first(second, code)) continue;
        report
            .warning(
                it.load->root->name,
                fmt::format("it crashes after {} is imported, which loads `{}` with RTLD_GLOBAL, so that its calls "
                            "reach another build of {}",
                            subject.installation.describe(first), global.library->name, code),
                fmt::format("import {} before {}", public_package_of(subject, *it.load->root), first))
            .about({code, first})
            .at = subject.at(*it.load, 0);
      }
    }
  }
}

void check_import_order(const RuleContext& subject, Report& report) {
  // Hundreds of packages may each carry a library of one name. The first few copies show the clash.
  constexpr std::size_t kMostRivals = 8;
  if (!subject.is_installed() && !subject.options.together) return;
  for (const auto& [name, claims] : find_rival_claims(subject.graph)) {
    std::vector<Claim> rivals;
    for (const Claim& claim : claims) {
      const auto is_same = [&](const Claim& other) { return other.library().file == claim.library().file; };
      if (rivals.size() < kMostRivals && std::ranges::none_of(rivals, is_same)) rivals.push_back(claim);
    }
    for (const Claim& claim : claims) {
      for (const Claim& rival : rivals) {
        if (rival.distribution() != claim.distribution() && rival.library().file != claim.library().file)
          judge_order(subject, claim, rival, claims, report);
      }
    }
  }
}

void check_generation(const RuleContext& subject, Report& report) {
  for (const Causes::Generation& generation : known_causes().generations) {
    const wheel::Package* given = subject.installation.package(generation.distribution);
    const auto version = given == nullptr ? std::nullopt : wheel::Version::parse(given->metadata.get("Version"));
    if (!version || !wheel::satisfies_specifier(generation.versions, *version) ||
        subject.distribution->name == generation.distribution)
      continue;
    const bool survives = contains(generation.survivors, subject.distribution->name);
    for (const resolve::LibraryPtr& file : modules_built_for(generation, *subject.distribution)) {
      Finding& finding = report.add(
          survives ? Severity::warning : Severity::error, file->name,
          fmt::format("it was built for `{}`, and cannot be {} with {}", generation.built_for,
                      survives ? "used" : "imported", subject.installation.describe(generation.distribution)),
          fmt::format("rebuild it with {}{}, or require `{}`", generation.distribution, generation.versions,
                      generation.built_for));
      finding.about({generation.built_for}).cause = generation.built_for;
    }
  }
}

}  // namespace wheelfix::check
