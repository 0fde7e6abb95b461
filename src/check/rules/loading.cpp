// Rules on where the loader's search leads.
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

std::string hints_for_missing_library(const RuleContext& context, const Edge& edge) {
  const std::string word = shell_word(base_name(edge.name()));
  const std::string from_python =
      fmt::format("if Python code loads it first, declare that with `--preloaded {}`", word);
  if (edge.reason->kind == resolve::Reason::Kind::no_default_lib) return "link it without `-z nodefaultlib`";
  if (const auto own = context.installation.own_named(base_name(edge.name())); !own.empty()) {
    return fmt::format("the wheel has it as `{}`, out of reach; {} adds the path, or {}", own[0]->name,
                       context.command("bundle"), from_python);
  }
  if (const Strings locations = context.installation.locate(edge.name()); !locations.empty()) {
    const resolve::LibraryPtr other = context.installation.at(locations[0]);
    if (other && !other->is_own()) {
      return fmt::format("{} supplies it, but no search path leads there; `bundle --link` adds one, or {}",
                         other->distribution, from_python);
    }
  }
  const auto providers = context.catalogue.providers(edge.name());
  if (!providers.empty() && providers[0]->imported) {
    return fmt::format(
        "it is part of {0}, which the wheel does not require; add that with {1}, or pass {0}'s wheel with `--with`",
        providers[0]->name, context.command("--add-requires " + providers[0]->name));
  }
  const std::string link = providers.empty() ? "" : fmt::format(" or link it with `--link {}`", providers[0]->group);
  return fmt::format(
      "bundle it with {}{}; name a wheel that has it with `--with`; if users install it or Python code finds it on "
      "their machine, declare that with `--exclude {}`",
      context.command("bundle"), link, word);
}

std::string why_not_found(const resolve::Resolution& resolution) {
  if (resolution.reason.kind != resolve::Reason::Kind::none) return resolution.reason.text();
  if (contains(resolution.tried, "the system directories")) return "no search path of this machine leads to it";
  return resolution.tried.empty() ? "no search path leads into the installation"
                                  : "searched " + join(resolution.tried, ", ");
}

/// A name that one of the wheel's files does not find, in the load where that is worst.
struct MissingLibrary {
  const Load* load;
  const Edge* edge;
  const LikelyProvider* provider;
  bool is_known;  ///< that the supplier has this very library

  [[nodiscard]] bool is_certain() const { return provider == nullptr && !edge->dependency->through_plugin; }
};

/// What one file's search path shows of a library holds for the others that need it.
void share_what_is_known(std::vector<MissingLibrary>& libraries) {
  std::set<std::string_view> known;
  for (const MissingLibrary& missing : libraries) {
    if (missing.is_known) known.insert(missing.edge->name());
  }
  for (MissingLibrary& missing : libraries) missing.is_known = known.contains(missing.edge->name());
}

std::vector<MissingLibrary> find_missing_libraries(const RuleContext& context, MissingPackages& missing_packages) {
  std::vector<MissingLibrary> libraries;
  std::map<std::pair<const Library*, std::string_view>, std::size_t> seen;
  const auto is_unresolved = [](const Edge& edge) { return edge.is_missing() && edge.need() == Need::needed; };
  for (const Load& load : context.graph.loads()) {
    // A library of which only the name is known may bring any other, and whatever loads it will load those too.
    const LikelyProvider* may_provide_any = nullptr;
    for (const Edge& edge : load.edges) {
      const LikelyProvider* provider = is_unresolved(edge) ? missing_packages.provider_of(*edge.dependency) : nullptr;
      if (provider != nullptr && provider->by_name && may_provide_any == nullptr) may_provide_any = provider;
    }
    for (const Edge& edge : load.edges) {
      if (!is_unresolved(edge) || !edge.dependency->by->is_own()) continue;
      const LikelyProvider* provider = missing_packages.provider_of(*edge.dependency);
      // No Python code runs before a program.
      const MissingLibrary missing{&load, &edge,
                                   provider == nullptr && !load.root->elf_info().program ? may_provide_any : provider,
                                   provider != nullptr && provider->is_known};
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
  const std::string extra = provider.extra.empty() ? "" : fmt::format(" of the extra `{}`", provider.extra);
  const std::string source =
      provider.is_required ? fmt::format("the requirement `{}`{} probably brings", provider.requirement, extra)
                           : fmt::format("`{}` probably loads before it, but is not required", provider.requirement);
  Finding& finding =
      report.add(missing.is_known ? Severity::note : Severity::warning, missing.edge->dependency->by->name,
                 fmt::format("it needs `{}`, which {}", missing.edge->name(), source),
                 "to settle that, pass the requirements' wheels or an environment that has them with `--with`");
  finding.cause = provider.requirement;
  finding.library = missing.edge->name();
  finding.about({finding.library}).at = context.at(*missing.load, *missing.edge);
}

void check_interpreter(const RuleContext& context, const Library& file, Report& report) {
  const std::string interpreter = file.linkage().interpreter.value_or("");
  if (!file.elf_info().program || interpreter.empty() ||
      matches_any({"/lib/ld*", "/lib64/ld*", "/system/bin/linker*"}, interpreter))
    return;
  if (context.is_installed() && context.system.root.is_file(interpreter)) return;
  report
      .error(file.name, fmt::format("its interpreter is `{}`, which other machines lack", interpreter),
             "give it the platform's with `--set-interpreter`")
      .about({interpreter})
      .depends_on_use = true;
}

void check_shadowed_libraries(const RuleContext& context, Report& report) {
  for (const Load* load : context.loads) {
    for (const Edge& edge : load->edges) {
      if (!is_captured(context.installation, edge) || !report.first(edge.name(), "")) continue;
      const Library& library = load->library(edge.to);
      const std::string& owner = context.installation.own_named(edge.name())[0]->distribution;
      Finding& finding = report.warning(edge.dependency->by->name,
                                        fmt::format("LD_LIBRARY_PATH leads it to `{}`, before the one of {}",
                                                    library.name, context.installation.describe(owner)),
                                        take_off_library_path(context.system, library.directory()));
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
  std::map<std::string, std::string> hints_by_library;
  for (const MissingLibrary& missing : find_missing_libraries(context, missing_packages)) {
    if (missing.provider != nullptr) {
      report_likely_provider(context, missing, report);
      continue;
    }
    const Edge& edge = *missing.edge;
    std::string message = fmt::format("it cannot find `{}`{} ({})", edge.name(), route_to(*missing.load, edge.from),
                                      why_not_found(edge.dependency->resolution));
    if (!missing.is_certain()) message += ", so its owner will do without this plugin";
    if (!hints_by_library.contains(edge.name()))
      hints_by_library[edge.name()] = hints_for_missing_library(context, edge);
    Finding& finding = report.add(missing.is_certain() ? Severity::error : Severity::warning, edge.dependency->by->name,
                                  message, hints_by_library[edge.name()]);
    // The libraries of one family have one remedy.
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
    const std::string message =
        fmt::format("it opens `{}`, which {}{}", edge.name(),
                    is_present ? "no search path reaches" : "is not in the wheel", route_to(load, edge.from));
    const std::string hint =
        is_present ? context.command("bundle") + " pins it" : context.command("bundle --from DIR") + " brings it along";
    Finding& finding = report.error(file, message, hint).about({edge.name()});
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
               "it loads libraries of different CUDA versions: " + catalogue.describe_cuda_majors(names),
               "build it and all that it loads against one toolkit")
        .about(names)
        .at = context.at(load, 0);
  }
}

bool is_captured(const resolve::Installation& installation, const Edge& edge) {
  return edge.reason->kind == resolve::Reason::Kind::environment && edge.has_target() &&
         edge.kind() != DependencyKind::platform && !edge.dependency->resolution.library->is_own() &&
         !installation.own_named(edge.name()).empty();
}

void check_host(const RuleContext& context, Report& report) {
  if (context.is_installed()) return check_shadowed_libraries(context, report);
  if (context.options.together) return;  // the wheels' makers have told their users what to install
  context.for_each_dependency([&](const Load&, const Edge& edge) {
    const resolve::Dependency& dependency = *edge.dependency;
    const bool from_user = edge.kind() == DependencyKind::user_provided ||
                           (edge.kind() == DependencyKind::interpreter && dependency.for_program);
    if (!from_user || dependency.through_plugin || !report.first(dependency.by->name, dependency.name)) return;
    Finding& finding =
        report.warning(dependency.by->name, fmt::format("it needs `{}` on the user's machine", dependency.name),
                       fmt::format("say so in the installation notes, and declare it with `--exclude {}`",
                                   shell_word(dependency.name)));
    finding.about({dependency.name}).library = dependency.name;
    finding.cause = "the user's machine";
  });
}

// Under `--link-mode symlink`, uv makes each file a link into its cache, where every wheel has a directory of its own.
// Python opens a module by its link, so `$ORIGIN/../../other/lib` still leads to a neighbour. But where a package asks
// for a library's real path and opens that, `$ORIGIN` lies in the cache, and leads to the package's own files alone.

namespace {

bool imports_any(const python::Source& source, const std::set<std::string>& stems) {
  return std::ranges::any_of(source.imports, [&](const python::Import& import) {
    return stems.contains(import.module.substr(import.module.rfind('.') + 1)) ||
           std::ranges::any_of(import.names, [&](const std::string& name) { return stems.contains(name); });
  });
}

/// What may be the names of libraries that are opened by their real paths: the strings of each source that both
/// resolves links and opens libraries, and of those that import such a one.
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
    // The loader takes one that is loaded already, or else the machine's.
    resolve::PythonLoadHints& load_hints = context_.load_hints();
    if (!context_.system.copies_of(edge.name()).empty() || load_hints.names(dependent.distribution, edge.name()) ||
        load_hints.imports(dependent.distribution, provider.distribution))
      return;
    for (resolve::NodeIndex node = edge.from; node != resolve::kNoNode; node = load.nodes[node].parent) {
      const Library& opened = load.library(node);
      if (opened.distribution != dependent.distribution || !is_opened_by_real_path(opened)) continue;
      report_
          .error(
              dependent.name,
              fmt::format("it is a link into an installer's cache, and Python code opens `{}` by its real path, from "
                          "where no search path leads to the `{}` of {}",
                          opened.file_name(), edge.name(), context_.installation.describe(provider.distribution)),
              "install it with hard links or copies")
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

  /// Code names `libfoo.so.1` so, or as `libfoo.so`, `libfoo` or `foo`.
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

// The stubs that `--stub` and `slim` have left.

namespace {

/// Why merely loading the root calls the stub, or "".
std::string why_called(const resolve::Load& load, const resolve::Library& stub, const gpu::Catalogue& catalogue) {
  if (&stub == load.root.get() && stub.is_extension_module()) return "importing it ends the process";
  for (const std::string& function : catalogue.called_on_load()) {
    if (!stub.elf_info().exports.provides(function)) continue;
    for (const resolve::Node& node : load.nodes) {
      if (std::ranges::count(node.library->elf_info().imports, function, &elf::Import::name) != 0)
        return fmt::format("`{}` calls its `{}` while it is being loaded", node.library->name, function);
    }
  }
  return "";
}

}  // namespace

void check_stubs(const RuleContext& context, Report& report) {
  for (const resolve::LibraryPtr& library : context.distribution->libraries) {
    if (!elf::is_stub(library->elf_info())) continue;
    // Whoever slims an environment knows what runs there. Whoever publishes a wheel may not.
    Finding& finding = context.is_installed()
                           ? report.note(library->name, "it is a stub, and a call to it ends the process",
                                         "installing its package again brings the library back")
                           : report.warning(library->name, "it is a stub, and a call to it ends the process",
                                            "pass `--ignore stub` if no user of this wheel needs the library");
    finding.about({library->file_name()});
  }
}

void check_stub_calls(const RuleContext& context, Report& report) {
  for (const resolve::Load& load : context.graph.loads()) {
    for (resolve::NodeIndex node = 0; node < load.nodes.size(); ++node) {
      const resolve::Library& stub = load.library(node);
      const std::string why = elf::is_stub(stub.elf_info()) ? why_called(load, stub, context.catalogue) : "";
      if (why.empty() || !report.first(stub.name, "")) continue;
      Finding& finding = report.error(stub.name, "it is a stub, and " + why, "bring the library back");
      finding.about({stub.name}).at = context.at(load, node);
    }
  }
}

}  // namespace wheelfix::check
