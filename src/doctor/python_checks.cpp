#include "doctor/python_checks.hpp"

#include "wheelfix/check/causes.hpp"
#include "wheelfix/python/names.hpp"

namespace wheelfix::doctor {
namespace {

/// Returns the faults that reading the environment found. Those of a virtual environment's links get a command.
Findings interpreter_faults(const tree::Interpreter& python, const Installer& installer) {
  Findings findings = python.faults;
  for (Finding& finding : findings) {
    if (finding.kind == "python-home") continue;
    const std::string version = !finding.kind.empty() ? python.release : finding.subjects[0];
    const std::string command = installer.restore_python(version);
    if (!command.empty()) finding.hints = fmt::format("{} (requires Python {} to be installed)", command, version);
  }
  return findings;
}

/// Returns a finding if the dependency is missing, or is too old to have a symbol version that its dependent needs. The
/// message says only what is wrong with the library.
std::optional<Finding> dependency_fault(const resolve::Load& load, const resolve::Edge& edge, const Fixes& fixes) {
  if (edge.need() != resolve::Need::needed) return std::nullopt;
  const std::string& file = load.root->name;
  if (!edge.has_target()) {
    return Finding{Rule::interpreter,
                   Severity::error,
                   file,
                   fmt::format("required library `{}` not found", edge.name()),
                   fixes.installer.restore_for_python(edge.name(), file),
                   {edge.name()}};
  }
  const resolve::Library& library = load.library(edge.to);
  const Strings& defined = library.elf_info().versions_defined;
  for (const elf::VersionNeed& need : edge.dependency->by->elf_info().version_needs) {
    if (need.file != edge.name() || need.weak || defined.empty() || contains(defined, need.version)) continue;
    const bool is_on_path = edge.reason->kind == resolve::Reason::Kind::environment;
    return Finding{Rule::interpreter,
                   Severity::error,
                   file,
                   fmt::format("version `{}` not found in `{}`", need.version, library.name),
                   is_on_path ? check::remove_from_library_path_hint(fixes.system, library.directory())
                              : fmt::format("upgrade the package that provides `{}`", edge.name()),
                   {edge.name(), need.version}};
  }
  return std::nullopt;
}

/// Returns the name of a distribution that cannot be imported without this extension module, or "".
std::string distribution_that_needs(const std::string& extension, const resolve::Installation& installation) {
  const auto& known = check::known_causes().standard_library;
  const auto module = known.find(extension);
  if (module == known.end()) return "";
  const resolve::Modules& modules = installation.modules();
  for (const resolve::Distribution& distribution : installation.distributions()) {
    if (modules.certain_imports(modules.outermost_of(distribution), &distribution).contains(module->second))
      return distribution.name;
  }
  return "";
}

/// Sets how much it matters that a module of the standard library cannot load.
void assess_standard_module(Finding& finding, const resolve::Installation& installation) {
  const std::string module = python::init_name_of(finding.file);
  finding.message = fmt::format("cannot import the standard library's `{}`: {}", module, finding.message);
  finding.about({module});
  if (const std::string user = distribution_that_needs(module, installation); !user.empty()) {
    finding.with_note(fmt::format("importing {} needs this module", user));
  } else if (matches_any(check::known_causes().optional_in_standard_library, module)) {
    finding.with_note("the module is optional, and no installed package is known to need it").severity = Severity::note;
  } else {
    finding.with_note("this is only a warning because no installed package is known to need the module on import")
        .severity = Severity::warning;
  }
}

std::vector<resolve::LibraryPtr> standard_extensions(const tree::Interpreter& python, const policy::Platform& platform,
                                                     resolve::SystemLibraries libraries) {
  const Sysroot& root = libraries.system().root;
  Strings paths;
  for (const std::string& path :
       root.glob(python.base_prefix, fmt::format("lib*/python{}/lib-dynload/*.so", python.release))) {
    const std::optional<python::ExtensionName> name = python::ExtensionName::parse(path);
    if (name && name->is_importable_by(python.abi()))
      add_once(paths, join_path(root.real_path(directory_of(path)), base_name(path)));
  }
  std::vector<resolve::LibraryPtr> modules;
  for (const std::string& path : paths) {
    Strings skipped;
    if (resolve::LibraryPtr module = libraries.loadable(path, platform, skipped)) modules.push_back(std::move(module));
  }
  return modules;
}

}  // namespace

Findings check_python(const tree::Interpreter& python, const resolve::LibraryPtr& program,
                      const resolve::ExternalLibraries& external, const resolve::SystemLibraries& system_libraries,
                      const Fixes& fixes) {
  Findings findings = interpreter_faults(python, fixes.installer);
  if (!program) return findings;
  const resolve::Installation& installation = fixes.installation;
  resolve::load_program(program, installation, external, system_libraries)
      .for_each_dependency([&](const resolve::Load& load, const resolve::Edge& edge) {
        std::optional<Finding> finding = dependency_fault(load, edge, fixes);
        if (!finding) return;
        finding->message = fmt::format("Python cannot start: {}", finding->message);
        findings.push_back(std::move(*finding));
      });
  if (!findings.empty()) return findings;

  const resolve::Graph graph =
      resolve::load_in_python(installation, standard_extensions(python, external.platform, system_libraries), external,
                              system_libraries, program->name);
  for (const resolve::Load& load : graph.loads()) {
    std::set<std::string> reported;
    for (const resolve::Edge& edge : load.edges) {
      // The loader's own name, and a library that `--exclude` names, have no target either.
      std::optional<Finding> finding =
          edge.has_target() || edge.is_missing() ? dependency_fault(load, edge, fixes) : std::nullopt;
      if (!finding || !reported.insert(edge.name()).second) continue;
      assess_standard_module(*finding, installation);
      findings.push_back(std::move(*finding));
    }
  }
  return findings;
}

}  // namespace wheelfix::doctor
