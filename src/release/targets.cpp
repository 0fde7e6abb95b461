#include "wheelfix/release/targets.hpp"

#include <fmt/format.h>
#include <set>

namespace wheelfix::release {

namespace {

/// Those of macOS have a version, as Linux's do: `macosx_11_0_arm64`. Any other is just itself.
std::vector<policy::Tag> foreign_tags(const std::string& text) {
  const Strings parts = split(text, "_");
  if (parts.size() < 4 || parts[0] != "macosx") return {{.libc = std::nullopt, .arch = text}};
  const auto number = [](const std::string& digits) { return static_cast<unsigned>(parse_number(digits).value_or(0)); };
  const std::string machine = join({parts.begin() + 3, parts.end()}, "_");
  std::vector<policy::Tag> tags;
  for (const std::string& it : machine == "universal2" ? Strings{"arm64", "x86_64"} : Strings{machine})
    tags.push_back({std::nullopt, number(parts[1]), number(parts[2]), "macosx_" + it});
  return tags;
}

}  // namespace

bool Target::is_foreign() const { return arch.starts_with("macosx") || arch.starts_with("win"); }

std::string Target::platform() const {
  if (is_foreign()) return arch;
  return arch.empty() ? "any platform" : fmt::format("{} with {}", arch, name_of(libc));
}

Targets::Targets(const wheel::Package& package) : pythons_(wheel::pythons_of(package)), package_(&package) {
  for (const std::string& text : package.claimed_name().platforms) {
    if (text == "any") {
      is_for_any_platform_ = true;
    } else if (const std::optional<policy::Tag> tag = policy::Tag::parse(text)) {
      platforms_.push_back(*tag);
    } else {
      extend(platforms_, foreign_tags(text));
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

}  // namespace wheelfix::release
