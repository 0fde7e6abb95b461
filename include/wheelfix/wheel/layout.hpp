// Maps a wheel's files to their installed locations, which is what `$ORIGIN` refers to. A location is an absolute path
// in a hypothetical virtual environment, under a prefix that no real path has.
#pragma once

#include <string>

#include "wheelfix/io/limits.hpp"

namespace wheelfix::wheel {

constexpr std::string_view kPrefix = "/<prefix>";
constexpr std::string_view kSitePackages = "/<prefix>/lib/python3/site-packages";

/// Returns the install scheme key, such as "scripts", of a file under `*.data/`. Returns "" for any other file.
std::string data_key(std::string_view member);
bool is_known_data_key(std::string_view key);
std::string installed_location(std::string_view member);
bool is_installed(std::string_view location);
bool in_site_packages(std::string_view location);
/// Formats a location for display: relative to site-packages, if it is in there.
std::string shown(std::string_view location);

/// Returns true if a file name is invalid, or would be extracted outside the installation.
bool is_unsafe(std::string_view member);

// PyPI's size limits.

/// The default limit on the size of an upload. A project can ask PyPI to raise it.
constexpr std::uint64_t kPypiDefaultLimit = 100 * kMiB;

/// Returns true if PyPI would reject the wheel as a zip bomb.
constexpr bool is_past_pypi_ratio(std::uint64_t unpacked, std::uint64_t size) {
  return unpacked > 64 * kMiB && unpacked >= 50 * size;
}

}  // namespace wheelfix::wheel
