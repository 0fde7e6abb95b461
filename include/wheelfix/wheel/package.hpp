// A wheel's metadata. The dist-info directory is authoritative, because the wheel file may have been renamed.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "wheelfix/wheel/headers.hpp"
#include "wheelfix/wheel/names.hpp"
#include "wheelfix/wheel/requirement.hpp"
#include "wheelfix/zip/archive.hpp"

namespace wheelfix::wheel {

struct Package {
  std::string path;
  std::string dist_info;  ///< the directory's name
  Headers metadata;
  Headers wheel;
  bool is_variant = false;  ///< the wheel has a variant.json, so its file name has a variant label

  [[nodiscard]] std::string member(std::string_view name) const { return dist_info + "/" + std::string(name); }
  [[nodiscard]] std::string name() const { return normalise(metadata.get("Name")); }
  /// Returns the file name that the wheel should have, according to its dist-info.
  [[nodiscard]] FileName proper_name() const;
  /// Returns the name that installers use: the actual file name, or `proper_name` if that is not a valid wheel name.
  [[nodiscard]] FileName claimed_name() const { return FileName::parse(base_name(path)).value_or(proper_name()); }
  /// Returns the platform tags from both WHEEL and the file name.
  [[nodiscard]] Strings platforms() const;
  /// Returns the requirements that apply without extras on `architecture`, for any Python that the wheel supports.
  [[nodiscard]] std::vector<Requirement> requirements(const std::string& architecture) const;
  /// Returns this package's requirement on `given`, such as `torch==2.8.0`, if the version of `given` does not satisfy
  /// it.
  [[nodiscard]] std::optional<std::string> requirement_unmet_by(const Package& given,
                                                                const MarkerEnvironment& environment) const;
  /// Returns the licence name from METADATA if it indicates a proprietary licence, and otherwise "".
  [[nodiscard]] std::string proprietary_licence() const;
  /// Returns a phrase such as "a macOS wheel" if the wheel is not for Linux or Android, and otherwise "".
  [[nodiscard]] std::string foreign_kind() const;
};

/// Reads a wheel's metadata. Throws if the archive is not a wheel, or contains an unsafe file name.
Package read_package(const zip::Archive& archive);

// The Python versions that a wheel supports, according to its tags and Requires-Python.

/// The highest minor version of Python 3 that is considered. A wheel that supports it counts as having no upper bound.
constexpr unsigned kMaxPythonMinor = 30;

struct Python {
  unsigned minor = 0;  ///< 12 for 3.12
  bool is_free_threaded = false;
  std::string foreign_abi{};  ///< the ABI tag of an implementation other than CPython: "pypy310_pp73"

  /// Returns the ABI tag, such as "cp312" or "cp313t".
  [[nodiscard]] std::string abi() const;
  auto operator<=>(const Python&) const = default;
};

bool is_installable_for(const Package& package, const Python& python);
/// Returns the supported Pythons, oldest first. Implementations other than CPython are included only if a tag names
/// them.
std::vector<Python> pythons_of(const Package& package);
/// Formats the versions as ranges, such as "3.9", "3.11 to 3.12" and "3.13t and later".
Strings describe(std::vector<Python> pythons);

// The transitive requirements of a set of distributions, including the extras that they request from each other.

struct ActiveRequirement {
  const Package* by;
  Requirement requirement;

  /// Returns a sentence such as "torch 2.11.0 requires `sympy>=1.13`".
  [[nodiscard]] std::string text() const;
};

/// Looks up a distribution by normalised name, and returns null if it is not available. The package must outlive each
/// `ActiveRequirement` that points to it.
using FindPackage = std::function<const Package*(const std::string&)>;

/// Returns the direct and transitive requirements of `roots` whose markers are definitely true in `environment`.
std::vector<ActiveRequirement> active_requirements(const std::vector<const Package*>& roots, const FindPackage& find,
                                                   const MarkerEnvironment& environment);

}  // namespace wheelfix::wheel
