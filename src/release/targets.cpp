#include "release/targets.hpp"

#include <fmt/format.h>

#include <set>

#include "wheelfix/wheel/version.hpp"

namespace wheelfix::release {
namespace {

/// Parses a non-Linux platform tag. A macOS tag such as `macosx_11_0_arm64` has a version, as Linux tags do. Any other
/// tag is treated as an opaque architecture name.
std::vector<policy::Tag> non_linux_tags(const std::string& text) {
  const Strings parts = split(text, "_");
  if (parts.size() < 4 || parts[0] != "macosx") return {{.libc = std::nullopt, .arch = text}};
  const auto number = [](const std::string& digits) { return static_cast<unsigned>(parse_number(digits).value_or(0)); };
  const std::string tag_arch = join({parts.begin() + 3, parts.end()}, "_");
  std::vector<policy::Tag> tags;
  for (const std::string& arch : tag_arch == "universal2" ? Strings{"arm64", "x86_64"} : Strings{tag_arch})
    tags.push_back({std::nullopt, number(parts[1]), number(parts[2]), "macosx_" + arch});
  return tags;
}

}  // namespace

bool Target::is_macos_or_windows() const { return arch.starts_with("macosx") || arch.starts_with("win"); }

std::string Target::platform() const {
  if (is_macos_or_windows()) return arch;
  return arch.empty() ? "any platform" : fmt::format("{} with {}", arch, name_of(libc));
}

Targets::Targets(const wheel::Package& package) : pythons_(wheel::pythons_of(package)), package_(&package) {
  for (const std::string& text : package.claimed_name().platforms) {
    if (text == "any") {
      is_for_any_platform_ = true;
    } else if (const std::optional<policy::Tag> tag = policy::Tag::parse(text)) {
      platforms_.push_back(*tag);
    } else {
      extend(platforms_, non_linux_tags(text));
    }
  }
}

std::vector<Target> Targets::all() const {
  std::set<Target> targets;
  for (const wheel::Python& python : pythons_) {
    if (is_for_any_platform_) targets.insert({.arch = "", .python = python});
    for (const policy::Tag& tag : platforms_)
      targets.insert({tag.arch, tag.libc.value_or(policy::Libc::glibc), python});
  }
  return {targets.begin(), targets.end()};
}

bool Targets::has(const Target& target) const {
  if (!oldest_libc(target)) return false;
  const wheel::Python& python = target.python;
  return python.foreign_abi.empty() ? contains(pythons_, python) : wheel::is_installable_for(*package_, python);
}

std::optional<std::pair<unsigned, unsigned>> Targets::oldest_libc(const Target& target) const {
  if (is_for_any_platform_) return std::pair(0U, 0U);
  std::optional<std::pair<unsigned, unsigned>> oldest;
  for (const policy::Tag& tag : platforms_) {
    if (tag.arch != target.arch || tag.libc.value_or(target.libc) != target.libc) continue;
    const std::pair version(tag.major, tag.minor);
    oldest = std::min(version, oldest.value_or(version));
  }
  return oldest;
}

namespace {

class Selector {
 public:
  explicit Selector(const std::vector<tree::PackedTree>& wheels) {
    for (const tree::PackedTree& tree : wheels) {
      packages_.push_back(&tree.tree.package());
      names_.push_back(tree.tree.package().name());
      targets_.emplace_back(tree.tree.package());
    }
  }

  /// Returns the selections, largest first. Every wheel that some Python can install is in at least one.
  [[nodiscard]] std::vector<Selection> select() const {
    std::set<Target> targets;
    for (const Targets& supported : targets_) std::ranges::copy(supported.all(), std::inserter(targets, targets.end()));
    std::vector<Selection> candidates;
    for (const Target& target : targets) {
      Selection selection = select_for(target, std::nullopt);
      const auto same = std::ranges::find(candidates, selection.wheels, &Selection::wheels);
      if (same == candidates.end()) {
        candidates.push_back(std::move(selection));
      } else if (same->target.python.minor != target.python.minor) {
        same->has_one_python = false;
      }
    }
    std::ranges::stable_sort(candidates, std::greater{},
                             [](const Selection& selection) { return selection.wheels.size(); });

    std::vector<Selection> selections;
    std::set<std::size_t> covered;
    const auto add_selection = [&](const Selection& candidate) {
      const auto is_superset = [&](const Selection& other) {
        return std::ranges::includes(other.wheels, candidate.wheels);
      };
      if (std::ranges::any_of(selections, is_superset)) return;
      selections.push_back(candidate);
      covered.insert(candidate.wheels.begin(), candidate.wheels.end());
    };
    std::ranges::for_each(candidates, add_selection);
    // A wheel that is not yet covered lost to another build of the same package for the same targets, such as a build
    // for an older glibc. Add a selection that prefers it.
    for (std::size_t wheel = 0; wheel < targets_.size(); ++wheel) {
      const auto is_compatible = [&](const Selection& candidate) { return targets_[wheel].has(candidate.target); };
      const auto largest = std::ranges::find_if(candidates, is_compatible);
      if (covered.contains(wheel) || largest == candidates.end()) continue;
      Selection alternative = select_for(largest->target, wheel);
      alternative.has_one_python = largest->has_one_python;
      add_selection(alternative);
    }
    return selections;
  }

  /// Reports each wheel that prevents the set from being installed together.
  void add_violations(const std::vector<Selection>& selections, std::vector<Findings>& findings) const {
    std::map<std::string, std::size_t> chosen;
    if (!selections.empty()) {
      for (const std::size_t wheel : selections.front().wheels) chosen[names_[wheel]] = wheel;
    }
    for (std::size_t wheel = 0; wheel < packages_.size(); ++wheel) {
      const auto selected = chosen.find(names_[wheel]);
      if (selected == chosen.end()) {
        findings[wheel].push_back(
            Finding{Rule::tag, Severity::error, "", "this wheel is incompatible with the other wheels",
                    "download all the wheels for the same Python version and platform"}
                .with_note("no single Python version and platform is compatible with all of the wheels")
                .of_kind("no-common-target"));
      } else if (selected->second != wheel && targets_[wheel].has(selections.front().target) &&
                 !wheel::same_version(version_of(wheel), version_of(selected->second))) {
        findings[wheel].push_back(Finding{Rule::requirement, Severity::error, "",
                                          fmt::format("version conflict: {} {} is also among the wheels", names_[wheel],
                                                      version_of(selected->second)),
                                          "leave out one of the two wheels"}
                                      .with_note("only one version of a package can be installed")
                                      .of_kind("several-versions"));
      }
    }
  }

 private:
  [[nodiscard]] std::string version_of(std::size_t wheel) const { return packages_[wheel]->metadata.get("Version"); }

  [[nodiscard]] Selection select_for(const Target& target, std::optional<std::size_t> preferred) const {
    std::map<std::string, std::size_t> chosen;
    if (preferred) chosen[names_[*preferred]] = *preferred;
    for (std::size_t wheel = 0; wheel < targets_.size(); ++wheel) {
      if (targets_[wheel].has(target)) chosen.emplace(names_[wheel], wheel);
    }
    Selection selection{target, {}};
    for (const auto& [name, wheel] : chosen) selection.wheels.insert(wheel);
    return selection;
  }

  std::vector<const wheel::Package*> packages_;
  Strings names_;
  std::vector<Targets> targets_;
};

}  // namespace

Selections select_wheels(const std::vector<tree::PackedTree>& wheels) {
  const Selector selector(wheels);
  Selections selections{selector.select(), std::vector<Findings>(wheels.size())};
  selector.add_violations(selections.each, selections.violations);
  return selections;
}

}  // namespace wheelfix::release
