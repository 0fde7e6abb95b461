#include "wheelfix/release/selection.hpp"

#include "wheelfix/wheel/version.hpp"

namespace wheelfix::release {
namespace {

class Selector {
 public:
  explicit Selector(const std::vector<tree::PackedTree>& wheels) {
    for (const tree::PackedTree& it : wheels) {
      packages_.push_back(&it.tree.package());
      names_.push_back(it.tree.package().name());
      targets_.emplace_back(it.tree.package());
    }
  }

  /// The largest first. Each wheel that some Python can install is in one at least.
  [[nodiscard]] std::vector<Selection> select() const {
    std::set<Target> targets;
    for (const Targets& it : targets_) std::ranges::copy(it.all(), std::inserter(targets, targets.end()));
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
    std::ranges::stable_sort(candidates, std::greater{}, [](const Selection& it) { return it.wheels.size(); });

    std::vector<Selection> selections;
    std::set<std::size_t> covered;
    const auto take = [&](const Selection& it) {
      const auto includes_it = [&](const Selection& other) { return std::ranges::includes(other.wheels, it.wheels); };
      if (std::ranges::any_of(selections, includes_it)) return;
      selections.push_back(it);
      covered.insert(it.wheels.begin(), it.wheels.end());
    };
    std::ranges::for_each(candidates, take);
    // What is left has a twin that suits the same targets, as a build for an older glibc does.
    for (std::size_t wheel = 0; wheel < targets_.size(); ++wheel) {
      const auto suits = [&](const Selection& it) { return targets_[wheel].has(it.target); };
      const auto largest = std::ranges::find_if(candidates, suits);
      if (covered.contains(wheel) || largest == candidates.end()) continue;
      Selection with_twin = select_for(largest->target, wheel);
      with_twin.has_one_python = largest->has_one_python;
      take(with_twin);
    }
    return selections;
  }

  /// Why the wheels cannot be one installation, for those that stand in its way.
  void add_obstacles(const std::vector<Selection>& selections, std::vector<Findings>& findings) const {
    std::map<std::string, std::size_t> chosen;
    if (!selections.empty()) {
      for (const std::size_t wheel : selections.front().wheels) chosen[names_[wheel]] = wheel;
    }
    for (std::size_t wheel = 0; wheel < packages_.size(); ++wheel) {
      const auto rival = chosen.find(names_[wheel]);
      if (rival == chosen.end()) {
        findings[wheel].push_back({Rule::tag, Severity::error, "",
                                   "no Python and platform can install it together with the other wheels",
                                   "get all of them for one Python and platform"});
      } else if (rival->second != wheel && targets_[wheel].has(selections.front().target) &&
                 !wheel::same_version(version_of(wheel), version_of(rival->second))) {
        findings[wheel].push_back({Rule::requirement, Severity::error, "",
                                   fmt::format("{} {} is there too, and only one version can be installed",
                                               names_[wheel], version_of(rival->second)),
                                   "leave one of them out"});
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
  selector.add_obstacles(selections.each, selections.obstacles);
  return selections;
}

}  // namespace wheelfix::release
