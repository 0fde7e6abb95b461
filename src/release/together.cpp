#include "wheelfix/release/together.hpp"

#include "release/targets.hpp"
#include "wheelfix/check/impact.hpp"
#include "wheelfix/resolve/load_models.hpp"
#include "wheelfix/wheel/requirement.hpp"

namespace wheelfix::release {
namespace {

/// Returns the name of the distribution that contains `member`. If several do, the last one wins.
std::string distribution_with(const std::string& member, const std::vector<tree::Tree>& trees) {
  const auto owner = std::ranges::find_if(trees.rbegin(), trees.rend(),
                                          [&](const tree::Tree& tree) { return tree.find(member) != nullptr; });
  return (owner == trees.rend() ? trees.front() : *owner).package().name();
}

std::vector<tree::Tree> other_packages_for(const std::vector<tree::Tree>& trees,
                                           const tree::OtherPackages& with_packages) {
  std::set<std::string> names;
  for (const tree::Tree& tree : trees) names.insert(tree.package().name());
  // Prefer a native wheel, because its tags say the most about which other packages are compatible.
  const auto native = std::ranges::find_if(trees, &tree::Tree::has_elf);
  std::vector<tree::Tree> other_packages =
      with_packages.select((native == trees.end() ? trees.front() : *native).package(), trees);
  std::erase_if(other_packages, [&](const tree::Tree& other) { return names.contains(other.package().name()); });
  return other_packages;
}

void check_selection(const Selection& selection, const std::vector<tree::PackedTree>& wheels,
                     const tree::OtherPackages& with_packages, check::Options options, const gpu::Catalogue& catalogue,
                     Workers& workers, JointVerdict& verdict) {
  std::vector<tree::Tree> trees;
  for (const std::size_t wheel : selection.wheels) trees.push_back(wheels[wheel].tree);
  options.together = true;
  if (selection.has_one_python) options.python = selection.target.python.abi();
  const policy::Platform platform{selection.target.libc, selection.target.arch};
  const resolve::ExternalLibraries external{
      .catalogue = catalogue, .platform = platform, .excluded = options.exclude, .preloaded = options.preloaded};
  const resolve::Installation installation =
      resolve::install(trees, other_packages_for(trees, with_packages), platform.arch, catalogue);
  const auto load = [&](const std::vector<resolve::LibraryPtr>& roots) {
    return resolve::load_roots_on_clean_system(installation, roots, external, workers);
  };
  const check::Assessment assessment =
      check::assess({installation, external, check::clean_system(), options, workers, load});
  std::map<std::string, Findings> by_wheel;
  for (const check::Impact& impact : assessment.impacts) {
    // Vendor libraries have many optional plugins, which are not worth a note each.
    if (impact.finding.severity == Severity::note && catalogue.vendor(impact.finding.file) != nullptr) continue;
    Finding& finding = by_wheel[impact.distribution].emplace_back(impact.finding);
    if (impact.cause.kind == check::FailureCause::Kind::not_installed && finding.severity == Severity::error)
      finding.hints = {"add the wheel that provides the library to the wheels being checked",
                       "if the system provides the library, pass `--exclude LIB`"};
  }
  const check::CheckContext context{installation, assessment.referenced, check::clean_system(), options, catalogue,
                                    workers};
  for (const Finding& finding : check::check_package_set(context))
    by_wheel[distribution_with(finding.file, trees)].push_back(finding);
  std::size_t index = 0;
  for (const std::size_t wheel : selection.wheels) {
    const resolve::Distribution& distribution = installation.distributions()[index++];
    Findings findings = check::check_installing(context, distribution, wheels[wheel].packing);
    extend(findings, by_wheel[distribution.name]);
    extend(verdict.findings[wheel], findings);
    for (const wheel::Requirement& requirement : distribution.package->requirements(platform.arch)) {
      const auto marker =
          wheel::evaluate_marker(requirement.marker, {platform.arch, "", selection.target.python.minor});
      if (installation.package(requirement.name) == nullptr && (!marker || marker->must_hold))
        add_once(verdict.not_provided, requirement.name);
    }
  }
}

/// Removes duplicate findings, which arise when a wheel is part of several installations.
Findings without_repeats(Findings findings) {
  std::set<std::tuple<Rule, Severity, std::string, std::string, Strings>> seen;
  std::erase_if(findings, [&](const Finding& finding) {
    return !seen.emplace(finding.rule, finding.severity, finding.file, finding.message, finding.notes).second;
  });
  return findings;
}

}  // namespace

JointVerdict check_together(const std::vector<tree::PackedTree>& wheels, const tree::OtherPackages& with_packages,
                            const check::Options& options, const gpu::Catalogue& catalogue, Workers& workers) {
  const auto [selections, violations] = select_wheels(wheels);
  JointVerdict verdict{violations, selections.size()};
  for (const Selection& selection : selections)
    check_selection(selection, wheels, with_packages, options, catalogue, workers, verdict);
  for (Findings& findings : verdict.findings)
    findings = check::without_ignored(without_repeats(std::move(findings)), options.ignore);
  std::ranges::sort(verdict.not_provided);
  return verdict;
}

}  // namespace wheelfix::release
