// The symbols that the platform libraries and Python export, and the version in which each symbol joined a stable ABI.
// The lists are in data/exports.toml.
#pragma once

#include "wheelfix/policy/policy.hpp"

namespace wheelfix::policy {

/// Whether CPython 3.`minor` exports the symbol. If `minor` is unknown or has no export list, any symbol with a Python
/// prefix counts as exported.
bool python_defines(std::optional<unsigned> minor, const std::string& symbol);
/// Whether CPython 3.`minor` has an export list.
bool has_export_list(unsigned minor);
/// Whether any CPython version that has an export list exports the symbol.
bool any_python_exports(const std::string& symbol);
/// Returns the minor versions, from 3.`minor` on, whose export lists do not include the symbol.
std::vector<unsigned> pythons_without(const std::string& symbol, unsigned minor);

/// Whether the symbol is defined by the C library, including the parts that every Python process has loaded, such as
/// libm. Android is not supported.
bool libc_defines(Libc libc, const std::string& symbol);
/// Returns the platform library other than libc that defines the symbol, such as "libstdc++.so.6", or "".
std::string platform_library_with(const std::string& symbol);
/// Whether `libc_defines` and `platform_library_with` together know every symbol of this platform library.
bool has_known_exports(const std::string& library, Libc libc);
/// Whether a Python process loads this glibc library before any extension module.
bool python_loads(const std::string& library);

/// Returns the first Python version whose stable ABI includes the symbol, such as "3.7", or "" if there is none.
std::string first_abi3_with(const std::string& symbol);
/// Returns the first version of a framework such as torch whose stable ABI includes the symbol. Returns "" if there is
/// none, or if the symbol was already in the framework's first stable ABI.
std::string first_release_with(const std::string& framework, const std::string& symbol);

}  // namespace wheelfix::policy
