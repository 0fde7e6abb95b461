// The platform that a file or a whole tree is for.
#pragma once

#include <optional>

#include "wheelfix/gpu/catalogue.hpp"
#include "wheelfix/policy/policy.hpp"
#include "wheelfix/resolve/graph.hpp"
#include "wheelfix/tree/tree.hpp"

namespace wheelfix::resolve {

/// What an ELF file shows, taking glibc where it shows no sign.
policy::Platform platform_of(const tree::File& file);
/// Whether an ELF file is for this platform, as far as it shows.
bool belongs(const tree::File& file, const policy::Platform& platform);
/// What the tags claim, and where they are silent, what most files show. A `plat` tag comes before both.
policy::Platform platform_of(const tree::Tree& tree, const std::string& plat = "");

/// Whether its code is for the architecture. A 32-bit Arm header does not tell armv6l from armv7l.
bool is_for_arch(const elf::ElfInfo& elf_info, const std::string& arch);

// What stays outside any wheel.

struct ExternalLibraries {
  const gpu::Catalogue& catalogue;
  policy::Platform platform;
  Strings excluded{};
  std::optional<policy::Policy> policy = widest_policy(platform);
  Strings preloaded{};  ///< libraries of the installation that the user says Python loads first

  static std::optional<policy::Policy> widest_policy(const policy::Platform& platform);
  /// Driver, excluded or interpreter: the kinds that come before a look in the wheel.
  [[nodiscard]] std::optional<Resolution> before_wheel(const std::string& name) const;
  /// Platform or user-provided: the kinds that come after.
  [[nodiscard]] std::optional<Resolution> after_wheel(const std::string& name) const;
  /// Vendor or other: the kind of a library that is found on this machine and is of none of those.
  [[nodiscard]] DependencyKind to_bundle(const std::string& name) const;
};

Resolution excluded_by(const std::string& glob);

}  // namespace wheelfix::resolve
