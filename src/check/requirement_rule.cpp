// Whether what is installed alongside a wheel fits it, and fits together.
#include "wheelfix/check/rules.hpp"
#include "wheelfix/wheel/layout.hpp"

namespace wheelfix::check {
namespace {

void check_versions(const Subject& subject, Report& report) {
  const wheel::Package& package = subject.tree().package();
  // Of several lines for one name, each is for other versions of Python.
  std::map<std::string, Strings> specifiers;
  for (const wheel::Requirement& it : package.requirements(subject.graph.platform().arch))
    specifiers[it.name].push_back(it.versions);
  for (const auto& [name, choices] : specifiers) {
    const wheel::Package* given = subject.installation.package(name);
    const auto version = given == nullptr ? std::nullopt : wheel::Version::parse(given->metadata.get("Version"));
    if (!version) continue;
    const wheel::Version& installed = *version;
    if (std::ranges::any_of(choices, [&](const std::string& it) { return wheel::admits(it, installed); })) continue;
    report.warning(
        package.member("METADATA"),
        fmt::format("it requires `{}{}`, but is judged beside {} {}", name, choices.front(), name, installed.spelled()),
        "pass `--with` a version that it admits, or correct the requirement");
  }
}

void check_overlaps(const Subject& subject, Report& report) {
  const resolve::Installation& installation = subject.installation;
  std::map<std::string, std::string> owners;
  const auto claim = [&](const std::string& location, const std::string& distribution) {
    const std::string& first = owners.emplace(location, distribution).first->second;
    if (first == distribution || !report.first(first, distribution)) return;
    report.warning("",
                   fmt::format("{} and {} both install `{}`, and the one installed last wins", first, distribution,
                               wheel::shown(location)),
                   "require only one of them");
  };
  std::vector<tree::Tree> trees{subject.tree()};
  extend(trees, installation.neighbours());
  for (const tree::Tree& tree : trees) {
    const std::string name = tree.package().name();
    for (const tree::FilePtr& file : tree.files()) {
      if (has(base_name(file->name()), ".so")) claim(tree.location_of(file->name()), name);
    }
  }
  for (const gpu::Distribution* promise : installation.promised()) {
    const std::string directory = join_path(wheel::kSitePackages, promise->directories.front());
    for (const auto& [name, needs] : promise->libraries) claim(join_path(directory, name), promise->name);
  }
}

}  // namespace

void check_requirement(const Subject& subject, Report& report) {
  check_versions(subject, report);
  check_overlaps(subject, report);
  for (const std::string& glob : subject.options.preloaded) {
    if (!subject.installation.locate(base_name(glob)).empty() || !subject.installation.own_named(glob).empty())
      continue;
    report.warning("", fmt::format("`--preloaded {}` matches no library of the installation", glob),
                   "name the wheel that has it with `--with`, or use `--exclude` for one that users install");
  }
}

}  // namespace wheelfix::check
