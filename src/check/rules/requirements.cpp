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

// Whether what is installed alongside a wheel fits it, and fits together.

namespace {

/// Between two native packages a requirement is about their binaries. Any other is for `pip check`.
Severity weight_of_unmet(const RuleContext& subject, const std::string& requirement, const std::string& name) {
  const resolve::Distribution& given = *subject.installation.distribution(name);
  if (subject.distribution->libraries.empty() || given.libraries.empty()) return Severity::note;
  const std::size_t pin = requirement.find("==");
  const auto wanted = pin == std::string::npos ? std::nullopt : wheel::Version::parse(requirement.substr(pin + 2));
  const auto installed = wheel::Version::parse(given.package->metadata.get("Version"));
  const bool is_older =
      wanted && installed &&
      std::pair(installed->number(0), installed->number(1)) < std::pair(wanted->number(0), wanted->number(1));
  return is_older && matches_any(known_causes().checked_at_run_time, name) ? Severity::error : Severity::warning;
}

void check_versions(const RuleContext& subject, Report& report) {
  const wheel::Package& package = subject.package();
  const std::string& machine = subject.graph.platform().arch;
  std::set<std::string> names;
  for (const wheel::Requirement& requirement : package.requirements(machine)) names.insert(requirement.name);
  for (const std::string& name : names) {
    const wheel::Package* given = subject.installation.package(name);
    if (given == nullptr) continue;
    const std::optional<std::string> unmet = package.requirement_unmet_by(*given, machine);
    if (!unmet) continue;
    if (subject.is_installed()) {
      report
          .add(weight_of_unmet(subject, *unmet, name), package.member("METADATA"),
               fmt::format("it requires `{}`, but {} is installed", *unmet, subject.installation.describe(name)), "")
          .about({*unmet})
          .library = name;
      continue;
    }
    report
        .warning(
            package.member("METADATA"),
            fmt::format("it requires `{}`, but is judged beside {} {}", *unmet, name, given->metadata.get("Version")),
            "pass `--with` a version that it admits, or correct the requirement")
        .about({*unmet})
        .library = name;
  }
}

bool can_be_imported(const RuleContext& subject, const std::string& module) {
  const resolve::Modules& modules = subject.installation.modules();
  if (!modules.find(module).empty() || modules.is_package(module)) return true;
  // Some projects still require what has since joined the standard library.
  const Sysroot& root = subject.machine.root;
  const std::string& prefix = subject.options.python_prefix;
  return !root.glob(prefix, "lib*/python3*/" + module).empty() ||
         !root.glob(prefix, "lib*/python3*/" + module + ".py").empty();
}

/// The module of a requirement that importing the distribution is certain to import, or "".
std::string module_needed_of(const RuleContext& subject, const wheel::Requirement& requirement,
                             const Lazy<resolve::OnImport>& on_import) {
  const Causes& causes = known_causes();
  if (const auto by_c = causes.imported_by_c.find(requirement.name); by_c != causes.imported_by_c.end()) {
    const auto imports_it = [&](const resolve::LibraryPtr& library) {
      return library->is_extension_module() && mentions(library->file->content(), by_c->second);
    };
    if (!can_be_imported(subject, by_c->second) && std::ranges::any_of(subject.distribution->libraries, imports_it))
      return by_c->second;
  }
  const auto renamed = causes.imported_as.find(requirement.name);
  const std::string module =
      renamed == causes.imported_as.end() ? replace_all(requirement.name, "-", "_") : renamed->second;
  return !can_be_imported(subject, module) && on_import.get().modules.contains(module) ? module : "";
}

/// An absent requirement that no import is known to need is for `pip check`.
void check_absent(const RuleContext& subject, Report& report) {
  if (subject.options.python_prefix.empty()) return;  // with no Python, the rest of the path is unknown
  const Lazy<resolve::OnImport> on_import(
      [&] { return subject.installation.modules().on_import(*subject.distribution, subject.catalogue); });
  for (const wheel::Requirement& it : subject.package().requirements(subject.graph.platform().arch)) {
    if (subject.installation.package(it.name) != nullptr) continue;
    const std::string module = module_needed_of(subject, it, on_import);
    if (module.empty() || !report.first(it.name, "")) continue;
    // Of several lines for one name, each is for other versions of Python.
    const std::string requirement = has(it.marker, "_version") ? it.name : it.name + it.versions;
    report
        .error(subject.package().member("METADATA"),
               fmt::format("it imports `{}`, and its requirement `{}` is not installed", module, requirement), "")
        .about({requirement})
        .library = it.name;
  }
}

void check_overlaps(const RuleContext& subject, Report& report) {
  const resolve::Installation& installation = subject.installation;
  std::map<std::string, std::string> owners;
  const auto claim = [&](const std::string& location, const std::string& distribution) {
    const std::string& first = owners.emplace(location, distribution).first->second;
    if (first == distribution || !report.first(first, distribution)) return;
    report
        .warning("",
                 fmt::format("{} and {} both install `{}`, and the one installed last wins", first, distribution,
                             wheel::shown(location)),
                 "require only one of them")
        .about({first, distribution});
  };
  std::vector<tree::Tree> trees{subject.tree()};
  extend(trees, installation.other_packages());
  for (const tree::Tree& tree : trees) {
    const std::string name = tree.package().name();
    for (const tree::FilePtr& file : tree.files()) {
      if (is_library_name(file->name())) claim(tree.location_of(file->name()), name);
    }
  }
  for (const gpu::Provider* promise : installation.promised()) {
    const std::string directory = join_path(wheel::kSitePackages, promise->directories.front());
    for (const auto& [name, needs] : promise->libraries) claim(join_path(directory, name), promise->name);
  }
}

void check_shared_files(const RuleContext& subject, Report& report) {
  for (const tree::FilePtr& file : subject.distribution->files) {
    if (!is_library_name(file->name())) continue;
    const Strings owners = subject.installation.owners_of(subject.tree().location_of(file->name()));
    if (owners.size() < 2 || !report.first(join(owners, " "), "")) continue;
    Strings described;
    for (const std::string& owner : owners) described.push_back(subject.installation.describe(owner));
    report
        .warning(file->name(), fmt::format("{} each installed it, and the last one won", join(described, " and ")),
                 "install only the one that is required")
        .about(owners)
        .cause = file->name();
  }
}

}  // namespace

void check_requirement(const RuleContext& subject, Report& report) {
  if (subject.options.together) return;  // `check_package_set` checks the set as a whole
  check_versions(subject, report);
  if (subject.is_installed()) {
    check_absent(subject, report);
    check_shared_files(subject, report);
    return;
  }
  check_loader_requirements(subject, report);
  check_overlaps(subject, report);
  for (const std::string& glob : subject.options.preloaded) {
    if (!subject.installation.locate(base_name(glob)).empty() || !subject.installation.own_named(glob).empty())
      continue;
    report
        .warning("", fmt::format("`--preloaded {}` matches no library of the installation", glob),
                 "name the wheel that has it with `--with`, or use `--exclude` for one that users install")
        .about({glob});
  }
}

// Wheels that an installer cannot put into one environment, or only by having one overwrite another.

namespace {

using resolve::InstalledFile;
using wheel::ActiveRequirement;

/// With the Python's version, if the wheels leave only one.
wheel::MarkerEnvironment machine_of(const RuleContext& subject) {
  wheel::MarkerEnvironment machine{subject.graph.platform().arch};
  std::set<unsigned> minors;
  for (const wheel::Python& python : wheel::pythons_of(subject.installation.tree().package())) {
    if (subject.options.python.empty() || python.abi() == subject.options.python) minors.insert(python.minor);
  }
  if (minors.size() == 1) machine.python = *minors.begin();
  return machine;
}

/// Demands on one name that no version meets, with none to spare, or none if some version meets all.
std::vector<ActiveRequirement> find_conflict(const std::vector<ActiveRequirement>& demands) {
  constexpr std::size_t kMostClauses = 200;  // trying them takes the square of their number
  Strings clauses;
  for (const ActiveRequirement& demand : demands) {
    for (const std::string& clause : split_nonempty(demand.requirement.versions, ",")) {
      if (clauses.size() < kMostClauses) add_once(clauses, clause);
    }
  }
  if (wheel::can_be_met(join(clauses, ","))) return {};
  std::vector<ActiveRequirement> conflict = demands;
  conflict.resize(std::min(conflict.size(), kMostClauses));
  // Leave out each one without which the others still conflict.
  for (std::size_t i = conflict.size(); i-- > 0;) {
    Strings others;
    for (std::size_t j = 0; j < conflict.size(); ++j) {
      if (j != i) extend(others, split_nonempty(conflict[j].requirement.versions, ","));
    }
    if (others.size() <= kMostClauses && !wheel::can_be_met(join(others, ",")))
      conflict.erase(conflict.begin() + static_cast<std::ptrdiff_t>(i));
  }
  return conflict;
}

void tell_conflict(const std::string& name, const std::vector<ActiveRequirement>& conflict,
                   const wheel::Package& judged, Report& report) {
  Strings texts;
  for (const ActiveRequirement& requirement : conflict) texts.push_back(requirement.text());
  report
      .error(judged.member("METADATA"), fmt::format("no version of {} will do: {}", name, join(texts, ", and ")),
             "widen one of the requirements, or take other releases")
      .about({name});
}

void tell_unmet(const RuleContext& subject, const ActiveRequirement& demand, Report& report) {
  const std::string& name = demand.requirement.name;
  report
      .error(demand.by->member("METADATA"),
             fmt::format("it requires `{}{}`, but is installed with {}", name, demand.requirement.versions,
                         subject.installation.describe(name)),
             fmt::format("take a release of {} that it admits, or another of {}", name, demand.by->name()))
      .about({name + demand.requirement.versions});
}

/// A symbol that some file takes from one copy of a library, and that the other lacks. "" if there is none.
std::string symbol_at_stake(const RuleContext& subject, const tree::File& one, const tree::File& other) {
  if (!one.elf_info() || !other.elf_info()) return "";
  const std::string name = base_name(one.name());
  for (const resolve::LibraryPtr& user : subject.installation.own()) {
    if (!contains(user->linkage().needed, name)) continue;
    for (const elf::Import& it : user->elf_info().imports) {
      if (!it.weak && one.elf_info()->exports.provides(it.name) != other.elf_info()->exports.provides(it.name))
        return it.name;
    }
  }
  return "";
}

void tell_shared_path(const RuleContext& subject, const InstalledFile& first, const InstalledFile& second,
                      Report& report) {
  const std::string& other = first.distribution->name;
  const std::string path = second.path();
  const bool is_code = !python::is_test(path) && (path.ends_with(".py") || is_library_name(path));
  const std::string symbol = symbol_at_stake(subject, *first.file, *second.file);
  std::string message = fmt::format("{} has another file at this path, and the one installed last wins",
                                    subject.installation.describe(other));
  if (!symbol.empty()) message += fmt::format("; only one of them has `{}`, which is needed", symbol);
  Finding& finding = report.add(is_code ? Severity::warning : Severity::note, second.name(), message,
                                fmt::format("install only one of {} and {}", other, second.distribution->name));
  if (!symbol.empty()) finding.severity = Severity::error;
  finding.about({other}).cause = other;
}

}  // namespace

void check_loader_requirements(const RuleContext& subject, Report& report) {
  const resolve::Installation& installation = subject.installation;
  std::vector<const wheel::Package*> judged;
  for (const tree::Tree& tree : installation.trees()) judged.push_back(&tree.package());
  std::map<std::string, std::vector<ActiveRequirement>> by_name;
  const auto find = [&](const std::string& name) { return installation.package(name); };
  for (const ActiveRequirement& requirement : wheel::active_requirements(judged, find, machine_of(subject))) {
    if (!requirement.requirement.versions.empty()) by_name[requirement.requirement.name].push_back(requirement);
  }
  for (const auto& [name, demands] : by_name) {
    const wheel::Package* given = subject.options.together ? installation.package(name) : nullptr;
    const auto version = given == nullptr ? std::nullopt : wheel::Version::parse(given->metadata.get("Version"));
    if (version) {
      for (const ActiveRequirement& requirement : demands) {
        if (!wheel::satisfies_specifier(requirement.requirement.versions, *version))
          tell_unmet(subject, requirement, report);
      }
    } else if (const std::vector<ActiveRequirement> conflict = find_conflict(demands); !conflict.empty()) {
      const bool is_checked = contains(judged, conflict.front().by);
      tell_conflict(name, conflict, is_checked ? *conflict.front().by : *judged.front(), report);
    }
  }
}

void check_shared_paths(const RuleContext& subject, Report& report) {
  std::unordered_map<std::string, InstalledFile> owners;
  for (const resolve::Distribution& distribution : subject.installation.distributions()) {
    if (!distribution.is_checked) continue;
    for (const tree::FilePtr& file : distribution.files) {
      const InstalledFile second{&distribution, file};
      const InstalledFile& first = owners.try_emplace(second.location(), second).first->second;
      if (first.distribution != &distribution && hash_of(first.file->content()) != hash_of(file->content()))
        tell_shared_path(subject, first, second, report);
    }
  }
}

// `torch-abi`: whether the requirement on a framework admits only releases that have the symbols used. The catalogue
// says which distributions are frameworks.

namespace {

/// "5torch6stable" for "torch::stable", as it stands in a symbol.
std::string mangled(const std::string& name_space) {
  std::string text;
  for (const std::string& part : split_nonempty(name_space, ":")) text += fmt::format("{}{}", part.size(), part);
  return text;
}

bool is_unstable(const std::string& symbol, const gpu::Provider& framework) {
  return contains(framework.unstable_namespaces, elf::owner_of(symbol)) &&
         std::ranges::none_of(framework.stable_namespaces,
                              [&](const std::string& it) { return has(symbol, mangled(it)); });
}

/// The minor releases of major version 2 that a specifier admits, by their number.
std::vector<std::uint64_t> admitted_releases(const std::string& specifier) {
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

void check_framework(const RuleContext& subject, const gpu::Provider& framework, const std::string& specifier,
                     Report& report) {
  const std::string& name = framework.name;
  const std::string requirement = name + specifier;
  const std::vector<std::uint64_t> admitted = admitted_releases(specifier);
  for (const resolve::LibraryPtr& file : subject.distribution->libraries) {
    bool unstable = false;
    Strings too_new;
    std::uint64_t needed = 0;
    for (const elf::Import& import : file->elf_info().imports) {
      if (import.weak) continue;
      unstable = unstable || is_unstable(import.name, framework);
      const auto first = wheel::Version::parse(policy::first_release_with(name, import.name));
      if (!first || admitted.empty() || first->number(1) <= admitted.front()) continue;
      too_new.push_back(import.name);
      needed = std::max(needed, first->number(1));
    }
    if (unstable && admitted.size() > 1) {
      report
          .warning(file->name,
                   fmt::format(
                       "it uses {}'s C++ interface, which changes with each minor release, but the wheel requires `{}`",
                       name, requirement),
                   fmt::format("require only the minor release that it was built against; `bundle --pin {}` does that",
                               name))
          .about({requirement});
    } else if (!too_new.empty()) {
      report
          .warning(file->name,
                   fmt::format("it needs {}, of {} 2.{} and later, but the wheel requires `{}`",
                               format_list(too_new, 3), name, needed, requirement),
                   fmt::format("require `{}>=2.{}`", name, needed))
          .about_symbols(too_new)
          .cause = "floor";
    }
  }
}

}  // namespace

void check_torch_abi(const RuleContext& subject, Report& report) {
  if (subject.distribution->libraries.empty()) return;
  for (const gpu::Provider& framework : subject.catalogue.all_providers()) {
    if (framework.unstable_namespaces.empty()) continue;
    Strings specifiers;
    for (const wheel::Requirement& requirement : subject.package().requirements(subject.graph.platform().arch)) {
      if (requirement.name == framework.name) specifiers.push_back(requirement.versions);
    }
    if (specifiers.size() == 1) check_framework(subject, framework, specifiers.front(), report);
  }
}

}  // namespace wheelfix::check
