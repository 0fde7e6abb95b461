// Rules on one installed distribution that does not suit its environment, although no library fails to load.
#include "check/rules.hpp"
#include "wheelfix/elf/stub.hpp"
#include "wheelfix/python/names.hpp"
#include "wheelfix/wheel/version.hpp"

namespace wheelfix::check {
namespace {

Lazy<resolve::OnImport> lazy_on_import(const RuleContext& context) {
  return Lazy<resolve::OnImport>(
      [&context] { return context.installation.modules().on_import(*context.distribution, context.catalogue); });
}

/// Returns true for a library or extension module for macOS or Windows that the package cannot do without. A module may
/// have Python source to fall back on, or be a private speed-up that is imported only if possible.
bool is_needed_foreign_file(const tree::File& file, const RuleContext& context,
                            const Lazy<resolve::OnImport>& on_import) {
  const std::string& name = file.name();
  if (!matches_any({"*.so", "*.dylib", "*.pyd", "*.dll"}, name) || file.elf_info() || python::is_test(name))
    return false;
  if (name.ends_with(".dylib") || name.ends_with(".dll")) return true;
  const std::string stem = base_name(name).substr(0, base_name(name).find('.'));
  const std::string source = join_path(directory_of(name), stem + ".py");
  // mypyc compiles a package's sources into one module, which only their compiled forms import.
  if (stem.ends_with("__mypyc") || context.tree().find(source)) return false;
  const std::string module = python::module_name_of(context.distribution->path_of(source));
  return !stem.starts_with('_') || on_import.get().modules.contains(module) ||
         context.installation.modules().is_needed_by_most(module, *context.distribution) ||
         context.installation.modules().is_outermost(module);
}

/// Returns true if the requirement is on a part of the same project, which is released together with the package.
bool is_released_with(const wheel::Requirement& requirement, const wheel::Package& package) {
  const std::optional<wheel::Version> own = wheel::Version::parse(package.metadata.get("Version"));
  return requirement.name.starts_with(package.name() + "-") ||
         (own && wheel::satisfies_specifier(requirement.versions, *own));
}

}  // namespace

bool is_exact_pin(const std::string& requirement) {
  const std::optional<wheel::Requirement> parsed = wheel::Requirement::parse(requirement);
  const auto clauses = parsed ? wheel::parse_specifier(parsed->versions) : std::nullopt;
  if (!clauses) return false;
  const auto names_one = [](const wheel::Clause& clause) {
    return clause.relation.starts_with("==") && !clause.wildcard;
  };
  if (std::ranges::any_of(*clauses, names_one)) return true;
  const auto lowest = std::ranges::find(*clauses, ">=", &wheel::Clause::relation);
  const auto highest = std::ranges::find(*clauses, "<=", &wheel::Clause::relation);
  return lowest != clauses->end() && highest != clauses->end() &&
         lowest->version.number(0) == highest->version.number(0) &&
         lowest->version.number(1) == highest->version.number(1);
}

void check_foreign_platform(const RuleContext& context, Report& report) {
  const std::string kind = context.options.is_diagnosis ? context.package().foreign_kind() : "";
  if (kind.empty()) return;
  const Lazy<resolve::OnImport> on_import = lazy_on_import(context);
  const std::vector<tree::FilePtr>& files = context.distribution->files;
  const auto needed = std::ranges::find_if(
      files, [&](const tree::FilePtr& file) { return is_needed_foreign_file(*file, context, on_import); });
  const bool fails = needed != files.end();
  report
      .add(fails ? Severity::error : Severity::warning, fails ? (*needed)->name() : context.package().member("WHEEL"),
           fmt::format("incompatible platform: the package was installed from {}", kind),
           "reinstall the package on this system")
      .with_note(fails ? "its native code cannot be loaded on Linux"
                       : "its Python code may work, but its native code cannot run on Linux")
      .about(context.package().platforms());
}

/// Applies `check_own_imports` to a distribution whose files are all known, which rules out an editable one, and
/// one that is mixed with another version.
void check_installed_imports(const RuleContext& context, Report& report) {
  const resolve::Distribution& distribution = *context.distribution;
  if (!context.options.is_diagnosis || context.package().platforms().empty() ||
      !distribution.info->superseded.empty() || !context.package().foreign_kind().empty() ||
      context.installation.distributions_named(distribution.name).size() > 1)
    return;
  Findings findings;
  Report as_wheel(Rule::module, findings);
  check_own_imports(context, as_wheel);
  for (const Finding& finding : findings) {
    const std::string& module = finding.subjects.at(0);
    const auto was_installed = [&](const std::string& name) {
      return (python::module_name_of(distribution.path_of(name)) + ".").starts_with(module + ".");
    };
    // `check_record` reports a deleted module. A directory that is a symlink is not read.
    if (std::ranges::any_of(distribution.missing_files, was_installed) ||
        context.system.root.is_directory(join_path(distribution.site, replace_all(module, ".", "/"))))
      continue;
    report.error(finding.file, fmt::format("imported module `{}` not found", module), "install another version")
        .with_note(fmt::format("the RECORD of {} does not list it, so its wheel did not include it",
                               context.installation.describe(distribution.name)))
        .about({module})
        .of_kind("not-packaged");
  }
}

/// Nothing records which extras were installed, so `pip check` ignores their requirements. But a project's own native
/// plugin, such as JAX's for CUDA, works only in the pinned version, however it was installed.
void check_pins_of_extras(const RuleContext& context, Report& report) {
  if (!context.options.is_diagnosis) return;
  const wheel::Package& package = context.package();
  const std::string& arch = context.graph.platform().arch;
  std::map<std::string, std::string> unmet;
  std::set<std::string> settled;
  for (const std::string& text : package.metadata.all("Requires-Dist")) {
    const resolve::Distribution* installed = context.installation.distribution(wheel::required_name(text));
    if (installed == nullptr || installed->package == nullptr || installed->libraries.empty()) continue;
    const std::optional<wheel::Requirement> requirement = wheel::Requirement::parse(text);
    const auto version = wheel::Version::parse(installed->package->metadata.get("Version"));
    if (!requirement || !version) continue;
    const std::string pin = requirement->name + requirement->versions;
    const auto applies_with = [&](const std::string& extra) { return requirement->applies(arch, extra); };
    if (requirement->applies(arch) || wheel::satisfies_specifier(requirement->versions, *version)) {
      settled.insert(requirement->name);
    } else if (is_exact_pin(pin) && is_released_with(*requirement, package) &&
               std::ranges::any_of(requirement->for_extras(), applies_with)) {
      unmet.emplace(requirement->name, pin);
    }
  }
  for (const auto& [name, pin] : unmet) {
    if (settled.contains(name)) continue;
    report
        .warning(package.member("METADATA"),
                 fmt::format("an extra requires `{}`, but {} is installed", pin, context.installation.describe(name)),
                 "install the pinned version")
        .about({pin})
        .library = name;
  }
}

/// The catalogue says which functions of a vendor's library run at load time. For any other library that is unknown,
/// and many modules ask their library for its version when they are initialised.
void check_stubs_on_import(const RuleContext& context, Report& report) {
  if (!context.options.is_diagnosis) return;
  const Lazy<resolve::OnImport> on_import = lazy_on_import(context);
  for (const resolve::Load* load : context.loads) {
    const resolve::Library& root = *load->root;
    for (const resolve::Edge& edge : load->edges) {
      if (edge.from != 0 || !edge.has_target() || context.is_vendor_library(gpu::unhashed(edge.name()))) continue;
      const resolve::Library& stub = load->library(edge.to);
      const auto is_from_stub = [&](const elf::Import& import) {
        return stub.elf_info().exports.provides(import.name);
      };
      if (!elf::is_stub(stub.elf_info()) || !root.is_extension_module() ||
          std::ranges::none_of(root.elf_info().imports, is_from_stub) ||
          !on_import.get().loads(context.distribution->path_of(root.name)) || !report.first(stub.name, ""))
        continue;
      report
          .warning(root.name, fmt::format("may abort on import: `{}` was replaced with a stub", stub.file_name()),
                   "restore the original library")
          .with_note(fmt::format("importing {} initialises this module, which uses the library's functions",
                                 context.distribution->name))
          .about({stub.name})
          .library = stub.distribution;
    }
  }
}

}  // namespace wheelfix::check
