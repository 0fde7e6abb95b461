// Where members land when a wheel is installed. Search paths are relative to that, and not to the archive.
// Locations are absolute paths in an imagined virtual environment, under a root that no real path has.
#pragma once

#include <string>

#include "wheelfix/io/limits.hpp"

namespace wheelfix::wheel {

constexpr std::string_view kPrefix = "/<prefix>";
constexpr std::string_view kSitePackages = "/<prefix>/lib/python3/site-packages";

/// For a member under `*.data/`, the name of the next directory, such as "scripts". Otherwise "".
std::string data_key(std::string_view member);
bool is_known_data_key(std::string_view key);
std::string installed_location(std::string_view member);
bool is_installed(std::string_view location);
bool in_site_packages(std::string_view location);
/// A location as a user would know it: relative to site-packages where it lies there.
std::string shown(std::string_view location);

/// Whether a member of this name would be written outside the installation, or nowhere.
bool is_unsafe(std::string_view member);

// What PyPI takes, by size.

/// A project may ask for more.
constexpr std::uint64_t kPypiDefaultLimit = 100 * kMiB;

/// Whether PyPI would take the wheel for a zip bomb.
constexpr bool is_past_pypi_ratio(std::uint64_t unpacked, std::uint64_t size) {
  return unpacked > 64 * kMiB && unpacked >= 50 * size;
}

}  // namespace wheelfix::wheel
