// What stays outside any wheel.
#pragma once

#include <optional>

#include "wheelfix/gpu/catalogue.hpp"
#include "wheelfix/policy/policy.hpp"
#include "wheelfix/resolve/answer.hpp"

namespace wheelfix::resolve {

struct Outside {
  const gpu::Catalogue& catalogue;
  policy::Platform platform;
  Strings excluded{};
  std::optional<policy::Policy> policy = widest_policy(platform);
  Strings preloaded{};  ///< libraries of the installation that the user says Python loads first

  static std::optional<policy::Policy> widest_policy(const policy::Platform& platform);
  /// Driver, excluded or interpreter: the kinds that come before a look in the wheel.
  [[nodiscard]] std::optional<Answer> before_wheel(const std::string& name) const;
  /// Platform or user-provided: the kinds that come after.
  [[nodiscard]] std::optional<Answer> after_wheel(const std::string& name) const;
  /// Vendor or other: the kind of a library that is found on this machine and is of none of those.
  [[nodiscard]] DependencyKind to_bundle(const std::string& name) const;
};

Answer excluded_by(const std::string& glob);

}  // namespace wheelfix::resolve
