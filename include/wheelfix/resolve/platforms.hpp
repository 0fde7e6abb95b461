// The platform that a file or a whole tree is for.
#pragma once

#include "wheelfix/policy/policy.hpp"
#include "wheelfix/tree/tree.hpp"

namespace wheelfix::resolve {

/// What an ELF file shows, taking glibc where it shows no sign.
policy::Platform platform_of(const tree::File& file);
/// Whether an ELF file is for this platform, as far as it shows.
bool belongs(const tree::File& file, const policy::Platform& platform);
/// What the tags claim, and where they are silent, what most files show. A `plat` tag comes before both.
policy::Platform platform_of(const tree::Tree& tree, const std::string& plat = "");

/// Whether its code is for the architecture. A 32-bit Arm header does not tell armv6l from armv7l.
bool is_for_arch(const elf::Facts& facts, const std::string& arch);

}  // namespace wheelfix::resolve
