// Pairs each old wheel with the new wheels that its users will get. That depends on their platform and Python, and in a
// release with variants also on their GPU and installer: pip always installs the non-variant wheel.
#include "release/targets.hpp"
#include "wheelfix/check/variant.hpp"
#include "wheelfix/io/limits.hpp"
#include "wheelfix/release/losses.hpp"
#include "wheelfix/zip/member.hpp"

namespace wheelfix::release {
namespace {

using LibcVersion = std::pair<unsigned, unsigned>;

class Release {
 public:
  explicit Release(const std::vector<ReleaseWheel>& all) : wheels(all) {
    for (const ReleaseWheel& wheel : wheels) targets.emplace_back(wheel.package);
  }

  /// Returns the wheel with this label for the target. If there are several, prefers the one for `libc`, and then the
  /// one for the oldest libc.
  [[nodiscard]] std::optional<std::size_t> find(const Target& target, const std::string& label,
                                                std::optional<LibcVersion> libc) const {
    const auto rank = [&](std::size_t i) {
      const auto oldest = targets[i].oldest_libc(target);
      return std::pair(oldest != libc, oldest);
    };
    std::optional<std::size_t> best;
    for (std::size_t i = 0; i < wheels.size(); ++i) {
      if (wheels[i].variant.label == label && targets[i].has(target) && (!best || rank(i) < rank(*best))) best = i;
    }
    return best;
  }

  /// Returns the oldest libc version that any wheel with this label supports on the target.
  [[nodiscard]] LibcVersion oldest_libc(const Target& target, const std::string& label) const {
    const std::optional<std::size_t> oldest = find(target, label, std::nullopt);
    return oldest ? targets[*oldest].oldest_libc(target).value_or(LibcVersion{}) : LibcVersion{};
  }

  /// Returns the label of the variant that installers select for the GPU, or "" for the non-variant wheel.
  [[nodiscard]] std::string label_for(const Target& target, unsigned gpu) const {
    std::string label;
    std::optional<unsigned> best;
    for (std::size_t i = 0; i < wheels.size(); ++i) {
      const std::optional<unsigned> match = check::match_for(wheels[i].variant, gpu);
      if (match <= best || !targets[i].has(target)) continue;
      label = wheels[i].variant.label;
      best = match;
    }
    return label;
  }

  const std::vector<ReleaseWheel>& wheels;
  std::vector<Targets> targets;
};

Loss loss_of_older_systems(const Target& target, LibcVersion old_minimum, LibcVersion new_minimum,
                           const std::string& wheel) {
  const std::string system = target.is_macos_or_windows() ? "macOS" : std::string(name_of(target.libc));
  return {target.is_macos_or_windows() ? "platform" : "libc",
          fmt::format("{} {}.{}", system, old_minimum.first, old_minimum.second),
          fmt::format("now requires {}.{} on {}", new_minimum.first, new_minimum.second, target.arch), wheel};
}

class Pairing {
 public:
  Pairing(const std::vector<ReleaseWheel>& before, const std::vector<ReleaseWheel>& after)
      : before_(before), after_(after) {
    for (const Release* release : {&before_, &after_}) {
      for (const ReleaseWheel& wheel : release->wheels) {
        for (const gpu::Arch& gpu : gpu::parse_archs(wheel.variant.gpus())) gpus_.insert(gpu.number);
      }
    }
    if (!gpus_.empty()) std::ranges::copy(gpu::known_gpus(), std::inserter(gpus_, gpus_.end()));
  }

  WheelPairs run() && {
    for (std::size_t old = 0; old < before_.wheels.size(); ++old) {
      std::map<std::string, std::vector<wheel::Python>> lost_pythons;  // by platform
      for (const Target& target : before_.targets[old].all()) {
        const auto has_platform = [&](const Targets& targets) { return targets.oldest_libc(target).has_value(); };
        if (std::ranges::any_of(after_.targets, [&](const Targets& targets) { return targets.has(target); })) {
          pair_all_users(old, target);
        } else if (std::ranges::any_of(after_.targets, has_platform)) {
          lost_pythons[target.platform()].push_back(target.python);
        } else {
          add_once(result_.losses, Loss{"platform", target.platform(), "", name_of_old(old)});
        }
      }
      for (const auto& [platform, pythons] : lost_pythons) {
        for (const std::string& run : wheel::describe(pythons))
          result_.losses.push_back({"python", run, "on " + platform, name_of_old(old)});
      }
    }
    return std::move(result_);
  }

 private:
  [[nodiscard]] std::string name_of_old(std::size_t old) const { return base_name(before_.wheels[old].package.path); }

  void pair_all_users(std::size_t old, const Target& target) {
    const wheel::Variant& variant = before_.wheels[old].variant;
    const bool is_for_any_gpu = variant.gpus().empty();
    if (is_for_any_gpu && !pair(old, target, variant.label, std::nullopt) && !pair(old, target, "", std::nullopt))
      add_once(result_.losses, Loss{"platform", target.platform(), "only other variants remain", name_of_old(old)});
    for (const unsigned gpu : gpus_) {
      if (before_.label_for(target, gpu) != variant.label) continue;
      const std::string label = after_.label_for(target, gpu);
      if ((!is_for_any_gpu || !label.empty()) && !pair(old, target, label, gpu))
        add_once(result_.losses, Loss{"gpu", fmt::format("sm_{}", gpu), "no wheel remains for it", name_of_old(old)});
    }
  }

  /// Pairs the old wheel with the new one that has this label, for one GPU or for all. Returns false if there is none.
  bool pair(std::size_t old, const Target& target, const std::string& label, std::optional<unsigned> gpu) {
    const std::optional<std::size_t> next = after_.find(target, label, before_.targets[old].oldest_libc(target));
    if (!next) return false;
    auto known = std::ranges::find_if(
        result_.pairs, [&](const WheelPair& other) { return other.before == old && other.after == *next; });
    if (known == result_.pairs.end()) known = result_.pairs.insert(known, {old, *next});
    if (gpu) known->gpus.insert(*gpu);
    // Users whose driver or libc is too old for a variant get the non-variant wheel, whose own pair covers them.
    known->has_fallback = gpu && before_.find(target, "", std::nullopt) && after_.find(target, "", std::nullopt);
    const LibcVersion old_minimum = before_.oldest_libc(target, before_.wheels[old].variant.label);
    const LibcVersion new_minimum = after_.oldest_libc(target, label);
    if (!known->has_fallback && old_minimum.first != 0 && new_minimum > old_minimum)
      add_once(result_.losses, loss_of_older_systems(target, old_minimum, new_minimum, name_of_old(old)));
    return true;
  }

  Release before_;
  Release after_;
  std::set<unsigned> gpus_;  ///< the NVIDIA GPUs to select variants for; empty if neither release has such variants
  WheelPairs result_;
};

}  // namespace

ReleaseWheel::ReleaseWheel(const zip::Archive& archive) : package(wheel::read_package(archive)) {
  if (!package.is_variant) return;
  const zip::Entry& entry =
      *std::ranges::find(archive.entries, package.member(wheel::kVariantMember), &zip::Entry::name);
  variant = with_context(entry.name, [&] {
    limits::kMetadata.enforce(entry.size);
    return check::parse_own_variant(zip::read_member(archive, entry));
  });
}

WheelPairs pair_wheels(const std::vector<ReleaseWheel>& before, const std::vector<ReleaseWheel>& after) {
  return Pairing(before, after).run();
}

}  // namespace wheelfix::release
