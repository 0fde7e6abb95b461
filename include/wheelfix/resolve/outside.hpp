// What stays outside any wheel.
#pragma once

#include <optional>

#include "wheelfix/policy/policy.hpp"
#include "wheelfix/resolve/loader.hpp"

namespace wheelfix::resolve {

struct Outside {
  const gpu::Catalogue& catalogue;
  policy::Platform platform;
  Strings excluded{};
  std::optional<policy::Policy> policy = widest_policy(platform);

  static std::optional<policy::Policy> widest_policy(const policy::Platform& platform);
  /// Driver, excluded or interpreter: the classes that come before a look in the wheel.
  [[nodiscard]] std::optional<Answer> first(const std::string& name) const;
  /// Platform or host: the classes that come after.
  [[nodiscard]] std::optional<Answer> last(const std::string& name) const;
  /// Vendor or other: the class of a library that is found on this machine and is in none of those.
  [[nodiscard]] Class to_bundle(const std::string& name) const;
};

Answer excluded_by(const std::string& glob);

}  // namespace wheelfix::resolve
