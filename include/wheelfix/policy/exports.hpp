// What the platform and Python define, and since when the stable ABIs have had each symbol. The lists are in
// data/exports.toml.
#pragma once

#include "wheelfix/policy/policy.hpp"

namespace wheelfix::policy {

/// Whether CPython 3.`minor` exports it. With no release, or one that is not listed, whether it is named as Python's
/// are.
bool python_defines(std::optional<unsigned> minor, const std::string& symbol);
/// Whether any release of CPython whose exports are listed has it.
bool any_python_exports(const std::string& symbol);
/// The listed releases, from 3.`minor` on, that do not export it.
std::vector<unsigned> pythons_without(const std::string& symbol, unsigned minor);

/// Whether the C library defines it, with the parts that every Python has loaded. Not for Android.
bool libc_defines(Libc libc, const std::string& symbol);
/// The other platform library that defines it, such as "libstdc++.so.6", or "".
std::string platform_library_with(const std::string& symbol);
/// Whether those two functions know all that this platform library defines.
bool has_known_exports(const std::string& library, Libc libc);
/// Whether a Python process has this glibc library loaded before any module.
bool python_loads(const std::string& library);

/// The first release whose stable ABI has the symbol, such as "3.7", or "" if none has.
std::string first_abi3_with(const std::string& symbol);
/// The same for a framework such as torch. It is "" too for the calls that its first stable ABI had already.
std::string first_release_with(const std::string& framework, const std::string& symbol);

}  // namespace wheelfix::policy
