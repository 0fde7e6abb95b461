// Whether what is installed alongside a wheel fits it, and fits together.
#include "wheelfix/check/causes.hpp"
#include "wheelfix/check/rules.hpp"
#include "wheelfix/wheel/layout.hpp"
#include "wheelfix/wheel/version.hpp"

namespace wheelfix::check {
namespace {

/// Between two native packages a requirement is about their binaries. Any other is for `pip check`.
Severity weight_of_unmet(const Subject& subject, const std::string& requirement, const std::string& name) {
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

void check_versions(const Subject& subject, Report& report) {
  const wheel::Package& package = subject.package();
  const std::string& machine = subject.graph.platform().arch;
  std::set<std::string> names;
  for (const wheel::Requirement& it : package.requirements(machine)) names.insert(it.name);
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

bool can_be_imported(const Subject& subject, const std::string& module) {
  const resolve::Modules& modules = subject.installation.modules();
  if (!modules.find(module).empty() || modules.is_package(module)) return true;
  // Some projects still require what has since joined the standard library.
  const Root& root = subject.machine.root;
  const std::string& prefix = subject.options.python_prefix;
  return !root.glob(prefix, "lib*/python3*/" + module).empty() ||
         !root.glob(prefix, "lib*/python3*/" + module + ".py").empty();
}

/// The module of a requirement that importing the distribution is certain to import, or "".
std::string module_needed_of(const Subject& subject, const wheel::Requirement& requirement,
                             const Lazy<resolve::OnImport>& on_import) {
  const Causes& causes = known_causes();
  if (const auto by_c = causes.imported_by_c.find(requirement.name); by_c != causes.imported_by_c.end()) {
    const auto imports_it = [&](const resolve::LibraryPtr& it) {
      return it->is_extension_module() && mentions(it->file->content(), by_c->second);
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
void check_absent(const Subject& subject, Report& report) {
  if (subject.options.python_prefix.empty()) return;  // with no Python, the rest of the path is unknown
  const Lazy<resolve::OnImport> on_import(
      [&] { return subject.installation.modules().on_import(*subject.distribution); });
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

void check_overlaps(const Subject& subject, Report& report) {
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
  extend(trees, installation.neighbours());
  for (const tree::Tree& tree : trees) {
    const std::string name = tree.package().name();
    for (const tree::FilePtr& file : tree.files()) {
      if (has(base_name(file->name()), ".so")) claim(tree.location_of(file->name()), name);
    }
  }
  for (const gpu::Supplier* promise : installation.promised()) {
    const std::string directory = join_path(wheel::kSitePackages, promise->directories.front());
    for (const auto& [name, needs] : promise->libraries) claim(join_path(directory, name), promise->name);
  }
}

void check_shared_files(const Subject& subject, Report& report) {
  for (const tree::FilePtr& file : subject.distribution->files) {
    if (!has(base_name(file->name()), ".so")) continue;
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

void check_requirement(const Subject& subject, Report& report) {
  if (subject.options.together) return;  // conflict_rules.cpp judges the set as a whole
  check_versions(subject, report);
  if (subject.is_installed()) {
    check_absent(subject, report);
    check_shared_files(subject, report);
    return;
  }
  check_demands(subject, report);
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

}  // namespace wheelfix::check
