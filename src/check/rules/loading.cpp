// Rules on how the loader resolves dependencies.
#include "check/missing_packages.hpp"
#include "check/rules.hpp"
#include "wheelfix/elf/stub.hpp"
#include "wheelfix/python/names.hpp"

namespace wheelfix::check {
namespace {

using resolve::DependencyKind;
using resolve::Edge;
using resolve::Library;
using resolve::Load;
using resolve::Need;

/// What is known about where a missing library is, and how to make it available.
struct Advice {
  std::string note;
  Hints hints;
};

Advice advice_for_missing_library(const RuleContext& context, const Edge& edge) {
  const std::string word = shell_word(base_name(edge.name()));
  const std::string preloaded = fmt::format("if Python code loads the library first, pass `--preloaded {}`", word);
  if (edge.reason->kind == resolve::Reason::Kind::no_default_lib) return {"", "link without `-z nodefaultlib`"};
  if (const auto own = context.installation.own_named(base_name(edge.name())); !own.empty()) {
    return {fmt::format("the library is at `{}`, which is not on this file's search path", own[0]->name),
            {"to add its directory to the search path, run " + context.command("bundle"), preloaded}};
  }
  if (const Strings locations = context.installation.locate(edge.name()); !locations.empty()) {
    const resolve::LibraryPtr other = context.installation.at(locations[0]);
    if (other && !other->is_own()) {
      return {fmt::format("{} provides the library, but not on this file's search path", other->distribution),
              {"to add its directory to the search path, run `wheelfix bundle` with `--link`", preloaded}};
    }
  }
  const auto providers = context.catalogue.providers(edge.name());
  if (!providers.empty() && providers[0]->imported) {
    const std::string& name = providers[0]->name;
    return {fmt::format("the library is part of {}", name),
            {fmt::format("to make the wheel require {}, run {}", name, context.command("--add-requires " + name)),
             fmt::format("to check against a particular build of {}, pass its wheel with `--with`", name)}};
  }
  Hints hints = "to copy the library into the wheel, run " + context.command("bundle");
  if (!providers.empty())
    hints.add(fmt::format("to depend on the library's wheel instead, run `wheelfix bundle` with `--link {}`",
                          providers[0]->group));
  hints.add("if another wheel provides the library, pass `--with WHEEL`");
  hints.add(
      fmt::format("if users install the library, or Python code finds it at run time, pass `--exclude {}`", word));
  return {"", hints};
}

std::string why_not_found(const resolve::Resolution& resolution) {
  if (resolution.reason.kind != resolve::Reason::Kind::none) return resolution.reason.text();
  if (contains(resolution.tried, "the system directories")) return "the library is not on this system's search path";
  return resolution.tried.empty() ? "no RPATH or RUNPATH entry that applies to this file points to the library"
                                  : "searched in: " + join(resolution.tried, ", ");
}

/// A dependency of one of the wheel's files that is not found, in the load where that is most severe.
struct MissingLibrary {
  const Load* load;
  const Edge* edge;
  const LikelyProvider* provider;
  bool is_known;  ///< `provider` is known to have this exact library

  [[nodiscard]] bool is_certain() const { return provider == nullptr && !edge->dependency->through_plugin; }
};

/// If one file's search path shows who provides a library, that also holds for the other files that need it.
void share_what_is_known(std::vector<MissingLibrary>& libraries) {
  std::set<std::string_view> known;
  for (const MissingLibrary& missing : libraries) {
    if (missing.is_known) known.insert(missing.edge->name());
  }
  for (MissingLibrary& missing : libraries) missing.is_known = known.contains(missing.edge->name());
}

/// Returns true if a requirement is known to provide the library. An extra counts only for an optional backend, which
/// importing the package does not load.
bool is_known_provider(const RuleContext& context, MissingPackages& missing_packages, const Load& load,
                       const Edge& edge) {
  const LikelyProvider* provider = missing_packages.provider_of(*edge.dependency);
  if (provider == nullptr) return false;
  return provider->is_known || (missing_packages.is_found_with_extra(*edge.dependency) &&
                                !context.installation.loads_on_import(*load.root, context.catalogue));
}

std::vector<MissingLibrary> find_missing_libraries(const RuleContext& context, MissingPackages& missing_packages) {
  std::vector<MissingLibrary> libraries;
  std::map<std::pair<const Library*, std::string_view>, std::size_t> seen;
  const auto is_unresolved = [](const Edge& edge) { return edge.is_missing() && edge.need() == Need::needed; };
  for (const Load& load : context.graph.loads()) {
    // A provider that is known only by name may have any other missing library too, and would load it along with its
    // own.
    const LikelyProvider* may_provide_any = nullptr;
    for (const Edge& edge : load.edges) {
      const LikelyProvider* provider = is_unresolved(edge) ? missing_packages.provider_of(*edge.dependency) : nullptr;
      if (provider != nullptr && provider->by_name && may_provide_any == nullptr) may_provide_any = provider;
    }
    for (const Edge& edge : load.edges) {
      if (!is_unresolved(edge) || !edge.dependency->by->is_own()) continue;
      const LikelyProvider* provider = missing_packages.provider_of(*edge.dependency);
      const bool is_known = is_known_provider(context, missing_packages, load, edge);
      // An executable cannot rely on that, because no Python code runs before it.
      const MissingLibrary missing{
          &load, &edge, provider == nullptr && !load.root->elf_info().program ? may_provide_any : provider, is_known};
      const auto [earlier, inserted] = seen.try_emplace({edge.dependency->by.get(), edge.name()}, libraries.size());
      if (inserted) libraries.push_back(missing);
      if (missing.is_certain() && !libraries[earlier->second].is_certain()) libraries[earlier->second] = missing;
    }
  }
  share_what_is_known(libraries);
  return libraries;
}

void report_likely_provider(const RuleContext& context, const MissingLibrary& missing, Report& report) {
  const LikelyProvider& provider = *missing.provider;
  const std::string& library = missing.edge->name();
  Finding& finding =
      report.add(missing.is_known ? Severity::note : Severity::warning, missing.edge->dependency->by->name,
                 provider.is_required
                     ? fmt::format("required library `{}` not found, but the requirement `{}` probably provides it",
                                   library, provider.requirement)
                     : fmt::format("required library `{}` not found, but `{}` probably loads it first", library,
                                   provider.requirement),
                 "to verify this, pass the dependencies' wheels, or an environment that has them, with `--with`");
  if (!provider.is_required) finding.with_note(fmt::format("the wheel does not require `{}`", provider.requirement));
  if (!provider.extra.empty())
    finding.with_note(fmt::format("`{}` is installed only with the extra `{}`", provider.requirement, provider.extra));
  finding.cause = provider.requirement;
  finding.library = library;
  finding.about({finding.library}).at = context.at(*missing.load, *missing.edge);
}

void check_interpreter(const RuleContext& context, const Library& file, Report& report) {
  const std::string interpreter = file.linkage().interpreter.value_or("");
  if (!file.elf_info().program || interpreter.empty() ||
      matches_any({"/lib/ld*", "/lib64/ld*", "/system/bin/linker*"}, interpreter))
    return;
  if (context.is_installed() && context.system.root.is_file(interpreter)) return;
  report
      .error(file.name, fmt::format("ELF interpreter `{}` not found", interpreter),
             fmt::format("run {}, where LOADER is the interpreter that `readelf -l /bin/sh` shows on the target system",
                         context.command("--set-interpreter LOADER")))
      .with_note("the executable runs only on systems that have a loader at that path")
      .about({interpreter})
      .depends_on_use = true;
}

void check_shadowed_libraries(const RuleContext& context, Report& report) {
  for (const Load* load : context.loads) {
    for (const Edge& edge : load->edges) {
      if (!is_shadowed_by_library_path(context.installation, edge) || !report.first(edge.name(), "")) continue;
      const Library& library = load->library(edge.to);
      const std::string& owner = context.installation.own_named(edge.name())[0]->distribution;
      Finding& finding = report.warning(edge.dependency->by->name,
                                        fmt::format("`{}` on LD_LIBRARY_PATH shadows the copy from {}", library.name,
                                                    context.installation.describe(owner)),
                                        remove_from_library_path_hint(context.system, library.directory()));
      finding.cause = library.directory();
      finding.library = edge.name();
      finding.about({library.name}).at = context.at(*load, edge);
    }
  }
}

}  // namespace

void check_unresolved(const RuleContext& context, Report& report) {
  for (const Load& load : context.graph.loads()) check_interpreter(context, *load.root, report);
  MissingPackages missing_packages(context.installation, context.catalogue, context.graph.platform().arch);
  std::map<std::string, Advice> advice_by_library;
  for (const MissingLibrary& missing : find_missing_libraries(context, missing_packages)) {
    if (missing.provider != nullptr) {
      report_likely_provider(context, missing, report);
      continue;
    }
    const Edge& edge = *missing.edge;
    const auto [advice, inserted] = advice_by_library.try_emplace(edge.name());
    if (inserted) advice->second = advice_for_missing_library(context, edge);
    Finding& finding = report.add(missing.is_certain() ? Severity::error : Severity::warning, edge.dependency->by->name,
                                  fmt::format("required library `{}` not found", edge.name()), advice->second.hints);
    finding.with_note(why_not_found(edge.dependency->resolution)).with_note(load_chain_note(*missing.load, edge.from));
    // For an environment, `doctor` explains where the library is.
    if (!context.is_installed()) finding.with_note(advice->second.note);
    if (!missing.is_certain())
      finding.with_note("only a plugin is affected, and the library that loads the plugin works without it");
    // Libraries of the same catalogue group have the same fix, so they are reported together.
    const auto providers = context.catalogue.providers(edge.name());
    finding.cause = providers.empty() || providers[0]->group.empty() ? edge.name() : providers[0]->group;
    finding.library = edge.name();
    finding.about({finding.library}).at = context.at(*missing.load, edge);
  }
}

void check_companion(const RuleContext& context, Report& report) {
  context.for_each_dependency([&](const Load& load, const Edge& edge) {
    const std::string& file = edge.dependency->by->name;
    if (!edge.is_missing() || edge.need() != Need::companion || !report.first(file, edge.name())) return;
    const bool is_present = !context.installation.locate(edge.name()).empty();
    Finding& finding =
        report.error(file, fmt::format("dlopen dependency `{}` not found", edge.name()),
                     is_present ? "to add a DT_NEEDED entry that loads the library, run " + context.command("bundle")
                                : "to copy the library into the wheel, run " + context.command("bundle --from DIR"));
    finding.with_note(is_present ? "this file opens the library at run time, but the library is not on its search path"
                                 : "this file opens the library at run time, but no package provides it");
    finding.with_note(load_chain_note(load, edge.from)).about({edge.name()});
    finding.cause = edge.name();
    finding.at = context.at(load, edge);
  });
}

void check_cuda_version(const RuleContext& context, Report& report) {
  const gpu::Catalogue& catalogue = context.catalogue;
  std::unordered_set<const resolve::Dependency*> cuda_dependencies;
  context.graph.for_each_dependency([&](const Load&, const Edge& edge) {
    if (edge.need() == Need::needed && !catalogue.cuda_majors(gpu::unhashed(edge.name())).empty())
      cuda_dependencies.insert(edge.dependency);
  });
  if (cuda_dependencies.empty()) return;
  for (const Load& load : context.graph.loads()) {
    Strings names;
    for (const Edge& edge : load.edges) {
      if (cuda_dependencies.contains(edge.dependency)) add_once(names, gpu::unhashed(edge.name()));
    }
    if (const auto common = catalogue.common_cuda_majors(names); !common || !common->empty()) continue;
    report
        .error(load.root->name,
               "loads libraries from different CUDA major versions: " + catalogue.describe_cuda_majors(names),
               "build the file and all of its dependencies against the same CUDA toolkit")
        .about(names)
        .at = context.at(load, 0);
  }
}

bool is_shadowed_by_library_path(const resolve::Installation& installation, const Edge& edge) {
  return edge.reason->kind == resolve::Reason::Kind::environment && edge.has_target() &&
         edge.kind() != DependencyKind::platform && !edge.dependency->resolution.library->is_own() &&
         !installation.own_named(edge.name()).empty();
}

void check_host(const RuleContext& context, Report& report) {
  if (context.is_installed()) return check_shadowed_libraries(context, report);
  if (context.options.together) return;  // each wheel's authors document what users must install
  context.for_each_dependency([&](const Load&, const Edge& edge) {
    const resolve::Dependency& dependency = *edge.dependency;
    const bool from_user = edge.kind() == DependencyKind::user_provided ||
                           (edge.kind() == DependencyKind::interpreter && dependency.for_program);
    if (!from_user || dependency.through_plugin || !report.first(dependency.by->name, dependency.name)) return;
    Finding& finding = report.warning(
        dependency.by->name, fmt::format("depends on `{}`, which users must install themselves", dependency.name),
        fmt::format("if this is intended, say so in your installation instructions, and pass `--exclude {}` to silence "
                    "this warning",
                    shell_word(dependency.name)));
    finding.about({dependency.name}).library = dependency.name;
    finding.cause = "user-provided";
  });
}

// With `--link-mode symlink`, uv installs each file as a symlink into its cache, where every wheel has its own
// directory. Python opens a module through the symlink, so `$ORIGIN/../../other/lib` still resolves to another package.
// But if a package opens a library by its real path, `$ORIGIN` is in the cache, where only that package's own files can
// be found.

namespace {

bool imports_any(const python::Source& source, const std::set<std::string>& stems) {
  return std::ranges::any_of(source.imports, [&](const python::Import& import) {
    return stems.contains(import.module.substr(import.module.rfind('.') + 1)) ||
           std::ranges::any_of(import.names, [&](const std::string& name) { return stems.contains(name); });
  });
}

/// Returns the possible names of libraries that are opened by their real paths. These are the string literals of each
/// source file that both resolves symlinks and opens libraries, and of the files that import such a file.
std::set<std::string> names_opened_by_real_path(const resolve::Distribution& distribution) {
  const auto for_each_source = [&](const std::function<void(const std::string&, const python::Source&)>& visit) {
    for (const tree::FilePtr& file : distribution.files) {
      if (!resolve::is_python_source(*file) || python::is_test(file->name())) continue;
      const std::string text = text_of(file->content());
      const std::string name = base_name(file->name());
      visit(name.substr(0, name.rfind('.')), python::scan_source(text));
    }
  };
  const auto is_opener = [](const python::Source& source) { return source.opens_libraries && source.resolves_links; };
  std::set<std::string> openers;
  for_each_source([&](const std::string& stem, const python::Source& source) {
    if (is_opener(source)) openers.insert(stem);
  });
  std::set<std::string> names;
  if (openers.empty()) return names;
  for_each_source([&](const std::string&, const python::Source& source) {
    if (!is_opener(source) && !imports_any(source, openers)) return;
    for (const python::Literal& literal : source.literals) names.insert(base_name(literal.text));
  });
  return names;
}

class CacheLinks {
 public:
  CacheLinks(const RuleContext& context, Report& report) : context_(context), report_(report) {}

  void check_edge(const Load& load, const Edge& edge) {
    if (!leaves_distribution(load, edge) || !is_symlink_out_of_site(*edge.dependency->by)) return;
    const Library& dependent = *edge.dependency->by;
    const Library& provider = load.library(edge.to);
    // The load still succeeds if the library is already loaded, or if the system has a copy.
    resolve::PythonLoadHints& load_hints = context_.load_hints();
    if (!context_.system.copies_of(edge.name()).empty() || load_hints.names(dependent.distribution, edge.name()) ||
        load_hints.imports(dependent.distribution, provider.distribution))
      return;
    for (resolve::NodeIndex node = edge.from; node != resolve::kNoNode; node = load.nodes[node].parent) {
      const Library& opened = load.library(node);
      if (opened.distribution != dependent.distribution || !is_opened_by_real_path(opened)) continue;
      report_
          .error(dependent.name,
                 fmt::format("`{}` (from {}) will not be found when Python loads `{}`", edge.name(),
                             context_.installation.describe(provider.distribution), opened.file_name()),
                 "reinstall the package with `--link-mode copy` or `--link-mode hardlink`")
          .with_note(fmt::format(
              "`{}` is opened through its symlink's target, so `$ORIGIN` is the installer's cache, not site-packages",
              opened.file_name()))
          .about({edge.name()})
          .at = context_.at(load, edge);
      return;
    }
  }

 private:
  [[nodiscard]] static bool leaves_distribution(const Load& load, const Edge& edge) {
    if (!edge.has_target() || edge.need() != resolve::Need::needed) return false;
    const Library& provider = load.library(edge.to);
    return edge.reason->kind == resolve::Reason::Kind::search_path && has(edge.reason->detail, "ORIGIN") &&
           provider.is_own() && provider.distribution != edge.dependency->by->distribution;
  }

  [[nodiscard]] bool is_symlink_out_of_site(const Library& library) const {
    const Sysroot& root = context_.system.root;
    const std::string& site = context_.installation.distribution_of(library).site;
    return root.is_link(library.location) && !root.real_path(library.location).starts_with(site + "/");
  }

  /// Returns true if Python code may open the library by its real path. The code may spell `libfoo.so.1` in full, or as
  /// `libfoo.so`, `libfoo` or `foo`.
  bool is_opened_by_real_path(const Library& library) {
    if (library.is_extension_module()) return false;
    const auto [entry, inserted] = names_.try_emplace(library.distribution);
    std::set<std::string>& names = entry->second;
    if (inserted) names = names_opened_by_real_path(context_.installation.distribution_of(library));
    const std::string name = library.file_name();
    const LibraryName parts(name);
    const Strings spellings{name, parts.stem + ".so", parts.stem, parts.bare()};
    return std::ranges::any_of(spellings, [&](const std::string& spelling) { return names.contains(spelling); });
  }

  const RuleContext& context_;
  Report& report_;
  std::map<std::string, std::set<std::string>> names_;
};

}  // namespace

void check_cache_links(const RuleContext& context, Report& report) {
  if (!context.is_installed()) return;
  CacheLinks links(context, report);
  context.for_each_dependency([&](const Load& load, const Edge& edge) { links.check_edge(load, edge); });
}

// Rules on the stubs that `--stub` and `slim` put in place of libraries.

namespace {

/// Returns the reason why merely loading the root calls into the stub, or "" if it does not.
std::string why_called(const resolve::Load& load, const resolve::Library& stub, const gpu::Catalogue& catalogue) {
  if (&stub == load.root.get() && stub.is_extension_module())
    return "the stub replaces an extension module, so importing the module calls it";
  for (const std::string& function : catalogue.called_on_load()) {
    if (!stub.elf_info().exports.provides(function)) continue;
    for (const resolve::Node& node : load.nodes) {
      if (std::ranges::count(node.library->elf_info().imports, function, &elf::Import::name) != 0)
        return fmt::format("`{}` calls the stub's `{}` at load time", node.library->name, function);
    }
  }
  return "";
}

}  // namespace

void check_stubs(const RuleContext& context, Report& report) {
  for (const resolve::LibraryPtr& library : context.distribution->libraries) {
    if (!elf::is_stub(library->elf_info())) continue;
    // The person who slims an environment knows what runs in it. The publisher of a wheel may not, so that is a
    // warning.
    const std::string message = "wheelfix replaced this library with a stub, so calls to it fail";
    Finding& finding = context.is_installed()
                           ? report.note(library->name, message, "to restore the library, reinstall its package")
                           : report.warning(library->name, message,
                                            {"if users need the library, start again from the original wheel",
                                             "if they do not, pass `--ignore stub`"});
    finding.about({library->file_name()});
  }
}

void check_stub_calls(const RuleContext& context, Report& report) {
  for (const resolve::Load& load : context.graph.loads()) {
    for (resolve::NodeIndex node = 0; node < load.nodes.size(); ++node) {
      const resolve::Library& stub = load.library(node);
      const std::string why = elf::is_stub(stub.elf_info()) ? why_called(load, stub, context.catalogue) : "";
      if (why.empty() || !report.first(stub.name, "")) continue;
      Finding& finding =
          report.error(stub.name, "loading would call into the stub that replaces this library, and fail",
                       "restore the original library");
      finding.with_note(why).cause = why;
      finding.about({stub.name}).at = context.at(load, node);
    }
  }
}

}  // namespace wheelfix::check
