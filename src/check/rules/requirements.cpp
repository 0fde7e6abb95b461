// Rules on requirements, and on the distributions that are installed with a wheel.
#include "check/rules.hpp"
#include "wheelfix/check/causes.hpp"
#include "wheelfix/elf/names.hpp"
#include "wheelfix/io/hash.hpp"
#include "wheelfix/policy/exports.hpp"
#include "wheelfix/python/names.hpp"
#include "wheelfix/wheel/layout.hpp"
#include "wheelfix/wheel/package.hpp"
#include "wheelfix/wheel/version.hpp"

namespace wheelfix::check {

// Rules on whether the packages that are installed with a wheel are compatible with it and with each other.

namespace {

/// Returns the severity of an unmet requirement. Between two native packages it implies a binary mismatch, and so does
/// an exact pin on one. Other unmet requirements are only notes, because `pip check` covers them.
Severity severity_of_unmet(const RuleContext& context, const std::string& requirement, const std::string& name) {
  const resolve::Distribution& given = *context.installation.distribution(name);
  if (given.libraries.empty()) return Severity::note;
  if (context.distribution->libraries.empty()) return is_exact_pin(requirement) ? Severity::warning : Severity::note;
  const std::size_t pin = requirement.find("==");
  const auto wanted = pin == std::string::npos ? std::nullopt : wheel::Version::parse(requirement.substr(pin + 2));
  const auto installed = wheel::Version::parse(given.package->metadata.get("Version"));
  const bool is_older =
      wanted && installed &&
      std::pair(installed->number(0), installed->number(1)) < std::pair(wanted->number(0), wanted->number(1));
  return is_older && matches_any(known_causes().checked_at_run_time, name) ? Severity::error : Severity::warning;
}

void check_versions(const RuleContext& context, Report& report) {
  const wheel::Package& package = context.package();
  const std::string& arch = context.graph.platform().arch;
  std::set<std::string> names;
  for (const wheel::Requirement& requirement : package.requirements(arch)) names.insert(requirement.name);
  for (const std::string& name : names) {
    const wheel::Package* given = context.installation.package(name);
    if (given == nullptr) continue;
    const std::optional<std::string> unmet =
        package.requirement_unmet_by(*given, {arch, "", context.options.python_minor});
    if (!unmet) continue;
    if (context.is_installed()) {
      report
          .add(severity_of_unmet(context, *unmet, name), package.member("METADATA"),
               fmt::format("requires `{}`, but {} is installed", *unmet, context.installation.describe(name)), "")
          .about({*unmet})
          .library = name;
      continue;
    }
    report
        .warning(
            package.member("METADATA"),
            fmt::format("requires `{}`, but `--with` provides {} {}", *unmet, name, given->metadata.get("Version")),
            {"pass a version that satisfies the requirement to `--with`", "if the requirement is wrong, correct it"})
        .about({*unmet})
        .library = name;
  }
}

bool can_be_imported(const RuleContext& context, const std::string& module) {
  const resolve::Modules& modules = context.installation.modules();
  if (!modules.find(module).empty() || modules.is_package(module)) return true;
  // Some projects still require a package that has since become part of the standard library.
  const Sysroot& root = context.system.root;
  const std::string& prefix = context.options.python_prefix;
  return !root.glob(prefix, "lib*/python3*/" + module).empty() ||
         !root.glob(prefix, "lib*/python3*/" + module + ".py").empty();
}

/// Returns the requirement's module if importing the distribution always imports it and it is missing, or else "".
std::string module_needed_of(const RuleContext& context, const wheel::Requirement& requirement,
                             const Lazy<resolve::OnImport>& on_import) {
  const Causes& causes = known_causes();
  if (const auto by_c = causes.imported_by_c.find(requirement.name); by_c != causes.imported_by_c.end()) {
    const auto imports_module = [&](const resolve::LibraryPtr& library) {
      return library->is_extension_module() && mentions(library->file->content(), by_c->second);
    };
    if (!can_be_imported(context, by_c->second) && std::ranges::any_of(context.distribution->libraries, imports_module))
      return by_c->second;
  }
  const auto renamed = causes.imported_as.find(requirement.name);
  const std::string module =
      renamed == causes.imported_as.end() ? replace_all(requirement.name, "-", "_") : renamed->second;
  return !can_be_imported(context, module) && on_import.get().modules.contains(module) ? module : "";
}

/// Reports missing requirements that an import is known to need. `pip check` covers the others.
void check_absent(const RuleContext& context, Report& report) {
  if (context.options.python_prefix.empty()) return;  // without an interpreter, the rest of sys.path is unknown
  const Lazy<resolve::OnImport> on_import(
      [&] { return context.installation.modules().on_import(*context.distribution, context.catalogue); });
  for (const wheel::Requirement& required : context.package().requirements(context.graph.platform().arch)) {
    if (context.installation.package(required.name) != nullptr) continue;
    const std::string module = module_needed_of(context, required, on_import);
    if (module.empty() || !report.first(required.name, "")) continue;
    // If the marker depends on the Python version, other lines may give other specifiers, so use only the name.
    const std::string requirement =
        has(required.marker, "_version") ? required.name : required.name + required.versions;
    report
        .error(
            context.package().member("METADATA"),
            fmt::format("imported module `{}` not found: the requirement `{}` is not installed", module, requirement),
            "")
        .about({requirement})
        .library = required.name;
  }
}

void check_overlaps(const RuleContext& context, Report& report) {
  const resolve::Installation& installation = context.installation;
  std::map<std::string, std::string> owners;
  const auto add_owner = [&](const std::string& location, const std::string& distribution) {
    const std::string& first = owners.emplace(location, distribution).first->second;
    if (first == distribution || !report.first(first, distribution)) return;
    report
        .warning("", fmt::format("{} and {} both install `{}`", first, distribution, wheel::shown(location)),
                 "require only one of the two packages")
        .with_note("the package that is installed last overwrites the other's file")
        .about({first, distribution});
  };
  std::vector<tree::Tree> trees{context.tree()};
  extend(trees, installation.other_packages());
  for (const tree::Tree& tree : trees) {
    const std::string name = tree.package().name();
    for (const tree::FilePtr& file : tree.files()) {
      if (is_library_name(file->name())) add_owner(tree.location_of(file->name()), name);
    }
  }
  for (const gpu::Provider* provider : installation.promised()) {
    const std::string directory = join_path(wheel::kSitePackages, provider->directories.front());
    for (const auto& [name, needs] : provider->libraries) add_owner(join_path(directory, name), provider->name);
  }
}

void check_shared_files(const RuleContext& context, Report& report) {
  for (const tree::FilePtr& file : context.distribution->files) {
    if (!is_library_name(file->name())) continue;
    const Strings owners = context.installation.owners_of(context.tree().location_of(file->name()));
    if (owners.size() < 2 || !report.first(join(owners, " "), "")) continue;
    Strings described;
    for (const std::string& owner : owners) described.push_back(context.installation.describe(owner));
    report
        .warning(file->name(), fmt::format("{} each installed this file", join(described, " and ")),
                 "keep only the package that is required")
        .with_note("the package that was installed last overwrote the file")
        .about(owners)
        .cause = file->name();
  }
}

}  // namespace

void check_requirement(const RuleContext& context, Report& report) {
  if (context.options.together) return;  // `check_package_set` checks the set as a whole
  check_versions(context, report);
  if (context.is_installed()) {
    check_absent(context, report);
    check_shared_files(context, report);
    return;
  }
  check_requirement_conflicts(context, report);
  check_overlaps(context, report);
  for (const std::string& glob : context.options.preloaded) {
    if (!context.installation.locate(base_name(glob)).empty() || !context.installation.own_named(glob).empty())
      continue;
    report
        .warning("", fmt::format("`--preloaded {}` does not match any library", glob),
                 {"if another wheel provides the library, pass that wheel with `--with`",
                  "if users install the library, use `--exclude` instead"})
        .about({glob});
  }
}

// Rules on wheels that cannot be installed in one environment, or that overwrite each other's files.

namespace {

using resolve::InstalledFile;
using wheel::ActiveRequirement;

/// Returns the environment for evaluating markers. It includes the Python version if the wheels allow only one.
wheel::MarkerEnvironment marker_environment_of(const RuleContext& context) {
  wheel::MarkerEnvironment environment{context.graph.platform().arch};
  std::set<unsigned> minors;
  for (const wheel::Python& python : wheel::pythons_of(context.installation.tree().package())) {
    if (context.options.python.empty() || python.abi() == context.options.python) minors.insert(python.minor);
  }
  if (minors.size() == 1) environment.python = *minors.begin();
  return environment;
}

/// Returns a minimal subset of the requirements on one package that no version satisfies, or nothing if some version
/// satisfies them all.
std::vector<ActiveRequirement> find_conflict(const std::vector<ActiveRequirement>& requirements) {
  constexpr std::size_t kMostClauses = 200;  // the test is quadratic in their number
  Strings clauses;
  for (const ActiveRequirement& active : requirements) {
    for (const std::string& clause : split_nonempty(active.requirement.versions, ",")) {
      if (clauses.size() < kMostClauses) add_once(clauses, clause);
    }
  }
  if (wheel::is_satisfiable(join(clauses, ","))) return {};
  std::vector<ActiveRequirement> conflict = requirements;
  conflict.resize(std::min(conflict.size(), kMostClauses));
  // Drop each requirement without which the others still conflict.
  for (std::size_t i = conflict.size(); i-- > 0;) {
    Strings others;
    for (std::size_t j = 0; j < conflict.size(); ++j) {
      if (j != i) extend(others, split_nonempty(conflict[j].requirement.versions, ","));
    }
    if (others.size() <= kMostClauses && !wheel::is_satisfiable(join(others, ",")))
      conflict.erase(conflict.begin() + static_cast<std::ptrdiff_t>(i));
  }
  return conflict;
}

void report_conflict(const std::string& name, const std::vector<ActiveRequirement>& conflict,
                     const wheel::Package& checked, Report& report) {
  Strings texts;
  for (const ActiveRequirement& requirement : conflict) texts.push_back(requirement.text());
  report
      .error(checked.member("METADATA"), fmt::format("conflicting requirements on {}: {}", name, join(texts, ", and ")),
             {"widen one of the requirements",
              "alternatively, use other versions of the packages that have these requirements"})
      .about({name});
}

void report_unmet(const RuleContext& context, const ActiveRequirement& active, Report& report) {
  const std::string& name = active.requirement.name;
  report
      .error(active.by->member("METADATA"),
             fmt::format("requires `{}{}`, but would be installed with {}", name, active.requirement.versions,
                         context.installation.describe(name)),
             {fmt::format("use a version of {} that satisfies the requirement", name),
              fmt::format("use another version of {}", active.by->name())})
      .about({name + active.requirement.versions});
}

/// Returns a symbol that some file imports from the library and that only one of the two copies defines, or "".
std::string find_differing_symbol(const RuleContext& context, const tree::File& one, const tree::File& other) {
  if (!one.elf_info() || !other.elf_info()) return "";
  const std::string name = base_name(one.name());
  for (const resolve::LibraryPtr& dependent : context.installation.own()) {
    if (!contains(dependent->linkage().needed, name)) continue;
    for (const elf::Import& import : dependent->elf_info().imports) {
      if (!import.weak &&
          one.elf_info()->exports.provides(import.name) != other.elf_info()->exports.provides(import.name))
        return import.name;
    }
  }
  return "";
}

void report_shared_path(const RuleContext& context, const InstalledFile& first, const InstalledFile& second,
                        Report& report) {
  const std::string& other = first.distribution->name;
  const std::string path = second.path();
  const bool is_code = !python::is_test(path) && (path.ends_with(".py") || is_library_name(path));
  const std::string symbol = find_differing_symbol(context, *first.file, *second.file);
  const std::string message =
      fmt::format("{} installs a different file at the same path", context.installation.describe(other));
  Finding& finding = report.add(is_code ? Severity::warning : Severity::note, second.name(), message,
                                fmt::format("install only one of `{}` and `{}`", other, second.distribution->name));
  finding.with_note("the package that is installed last overwrites the other's file");
  if (!symbol.empty()) {
    finding.severity = Severity::error;
    finding.with_note(fmt::format("only one of the two files defines the required symbol `{}`", symbol));
  }
  finding.about({other}).cause = other;
}

}  // namespace

void check_requirement_conflicts(const RuleContext& context, Report& report) {
  const resolve::Installation& installation = context.installation;
  std::vector<const wheel::Package*> checked;
  for (const tree::Tree& tree : installation.trees()) checked.push_back(&tree.package());
  std::map<std::string, std::vector<ActiveRequirement>> by_name;
  const auto find = [&](const std::string& name) { return installation.package(name); };
  for (const ActiveRequirement& requirement :
       wheel::active_requirements(checked, find, marker_environment_of(context))) {
    if (!requirement.requirement.versions.empty()) by_name[requirement.requirement.name].push_back(requirement);
  }
  for (const auto& [name, requirements] : by_name) {
    const wheel::Package* given = context.options.together ? installation.package(name) : nullptr;
    const auto version = given == nullptr ? std::nullopt : wheel::Version::parse(given->metadata.get("Version"));
    if (version) {
      for (const ActiveRequirement& requirement : requirements) {
        if (!wheel::satisfies_specifier(requirement.requirement.versions, *version))
          report_unmet(context, requirement, report);
      }
    } else if (const std::vector<ActiveRequirement> conflict = find_conflict(requirements); !conflict.empty()) {
      const bool is_checked = contains(checked, conflict.front().by);
      report_conflict(name, conflict, is_checked ? *conflict.front().by : *checked.front(), report);
    }
  }
}

void check_shared_paths(const RuleContext& context, Report& report) {
  std::unordered_map<std::string, InstalledFile> owners;
  for (const resolve::Distribution& distribution : context.installation.distributions()) {
    if (!distribution.is_checked) continue;
    for (const tree::FilePtr& file : distribution.files) {
      const InstalledFile second{&distribution, file};
      const InstalledFile& first = owners.try_emplace(second.location(), second).first->second;
      if (first.distribution != &distribution && hash_of(first.file->content()) != hash_of(file->content()))
        report_shared_path(context, first, second, report);
    }
  }
}

// `torch-abi`: checks that the requirement on a framework allows only versions that define the symbols in use. The
// catalogue says which distributions are frameworks.

namespace {

/// Returns a namespace as it appears in a mangled symbol: "5torch6stable" for "torch::stable".
std::string mangled(const std::string& name_space) {
  std::string text;
  for (const std::string& part : split_nonempty(name_space, ":")) text += fmt::format("{}{}", part.size(), part);
  return text;
}

bool is_unstable(const std::string& symbol, const gpu::Provider& framework) {
  return contains(framework.unstable_namespaces, elf::owner_of(symbol)) &&
         std::ranges::none_of(framework.stable_namespaces,
                              [&](const std::string& name_space) { return has(symbol, mangled(name_space)); });
}

/// Returns each minor number N for which the specifier allows some version 2.N.
std::vector<std::uint64_t> allowed_minor_versions(const std::string& specifier) {
  constexpr std::uint64_t kFarAhead = 99;
  const std::vector<wheel::Clause> clauses = wheel::parse_specifier(specifier).value_or(std::vector<wheel::Clause>{});
  std::vector<std::uint64_t> minors;
  for (std::uint64_t minor = 0; minor <= kFarAhead; ++minor) {
    std::vector<wheel::Version> samples{{.release = {2, minor, 0}}, {.release = {2, minor, kFarAhead}}};
    for (const wheel::Clause& clause : clauses) {
      if (clause.version.number(1) == minor) samples.push_back(clause.version);
    }
    if (std::ranges::any_of(
            samples, [&](const wheel::Version& version) { return wheel::satisfies_specifier(specifier, version); }))
      minors.push_back(minor);
  }
  return minors;
}

void check_framework(const RuleContext& context, const gpu::Provider& framework, const std::string& specifier,
                     Report& report) {
  const std::string& name = framework.name;
  const std::string requirement = name + specifier;
  const std::vector<std::uint64_t> allowed = allowed_minor_versions(specifier);
  for (const resolve::LibraryPtr& file : context.distribution->libraries) {
    bool unstable = false;
    Strings too_new;
    std::uint64_t needed = 0;
    for (const elf::Import& import : file->elf_info().imports) {
      if (import.weak) continue;
      unstable = unstable || is_unstable(import.name, framework);
      const auto first = wheel::Version::parse(policy::first_release_with(name, import.name));
      if (!first || allowed.empty() || first->number(1) <= allowed.front()) continue;
      too_new.push_back(import.name);
      needed = std::max(needed, first->number(1));
    }
    if (unstable && allowed.size() > 1) {
      report
          .warning(
              file->name,
              fmt::format("uses the unstable C++ ABI of {}, but the requirement `{}` allows other versions", name,
                          requirement),
              fmt::format(
                  "require only the minor version that the wheel was built against, with `wheelfix bundle --pin {}`",
                  name))
          .with_note("that ABI changes with each minor version")
          .about({requirement});
    } else if (!too_new.empty()) {
      report
          .warning(file->name,
                   fmt::format("needs {} 2.{} or later for {}, but the wheel requires `{}`", name, needed,
                               format_list(too_new, 3), requirement),
                   fmt::format("require `{}>=2.{}`", name, needed))
          .about_symbols(too_new)
          .cause = "floor";
    }
  }
}

}  // namespace

void check_torch_abi(const RuleContext& context, Report& report) {
  if (context.distribution->libraries.empty()) return;
  for (const gpu::Provider& framework : context.catalogue.all_providers()) {
    if (framework.unstable_namespaces.empty()) continue;
    Strings specifiers;
    for (const wheel::Requirement& requirement : context.package().requirements(context.graph.platform().arch)) {
      if (requirement.name == framework.name) specifiers.push_back(requirement.versions);
    }
    if (specifiers.size() == 1) check_framework(context, framework, specifiers.front(), report);
  }
}

}  // namespace wheelfix::check
