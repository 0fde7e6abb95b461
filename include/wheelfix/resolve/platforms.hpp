// Determines the platform that a file or a whole tree is built for.
#pragma once

#include <optional>

#include "wheelfix/gpu/catalogue.hpp"
#include "wheelfix/policy/policy.hpp"
#include "wheelfix/resolve/graph.hpp"
#include "wheelfix/tree/tree.hpp"

namespace wheelfix::resolve {

/// Returns the platform of an ELF file. If the file does not indicate a C library, glibc is assumed.
policy::Platform platform_of(const tree::File& file);
/// Whether an ELF file is for this platform. A file that does not indicate a C library matches any.
bool is_for_platform(const tree::File& file, const policy::Platform& platform);
/// Returns the platform given by the `plat` tag, or else by the wheel's tags, or else by the majority of its ELF files.
policy::Platform platform_of(const tree::Tree& tree, const std::string& plat = "");

/// Whether the file's code is for the architecture. A 32-bit Arm header does not distinguish armv6l from armv7l.
bool is_for_arch(const elf::ElfInfo& elf_info, const std::string& arch);

// The libraries that stay outside every wheel.

struct ExternalLibraries {
  const gpu::Catalogue& catalogue;
  policy::Platform platform;
  Strings excluded{};
  std::optional<policy::Policy> policy = widest_policy(platform);
  Strings preloaded{};  ///< libraries of the installation that the user says Python loads first

  static std::optional<policy::Policy> widest_policy(const policy::Platform& platform);
  /// Classifies a name as driver, excluded or interpreter. These kinds are tried before searching the wheel.
  [[nodiscard]] std::optional<Resolution> before_wheel(const std::string& name) const;
  /// Classifies a name as platform or user-provided. These kinds are tried after searching the wheel.
  [[nodiscard]] std::optional<Resolution> after_wheel(const std::string& name) const;
  /// Classifies a library that was found on this system, and has none of the kinds above, as vendor or other.
  [[nodiscard]] DependencyKind to_bundle(const std::string& name) const;
};

Resolution excluded_by(const std::string& glob);

}  // namespace wheelfix::resolve
