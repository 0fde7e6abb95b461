// What a wheel says of itself. Its dist-info is the authority; the file may have any name.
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
  bool is_variant = false;  ///< it has a variant.json, and so its file name has a label

  [[nodiscard]] std::string member(std::string_view name) const { return dist_info + "/" + std::string(name); }
  [[nodiscard]] std::string name() const { return normalise(metadata.get("Name")); }
  /// The name that the file should have.
  [[nodiscard]] FileName proper_name() const;
  /// The name that installers go by: the file's, unless no wheel can have that.
  [[nodiscard]] FileName claimed_name() const { return FileName::parse(base_name(path)).value_or(proper_name()); }
  /// The platform tags of WHEEL and of the file's name.
  [[nodiscard]] Strings platforms() const;
  /// The requirements that a plain installation on this machine brings, with any Python that the wheel is for.
  [[nodiscard]] std::vector<Requirement> requirements(const std::string& architecture) const;
  /// Its requirement on `given`, such as `torch==2.8.0`, if that one's version does not meet it.
  [[nodiscard]] std::optional<std::string> requirement_unmet_by(const Package& given,
                                                                const std::string& architecture) const;
  /// The licence's name in METADATA, if that says that it is proprietary, and otherwise "".
  [[nodiscard]] std::string proprietary_licence() const;
  /// "a macOS wheel" or the like if it is not for Linux or Android, and otherwise "".
  [[nodiscard]] std::string foreign_kind() const;
};

/// Throws if the archive is not a wheel, or has an unsafe member name.
Package read_package(const zip::Archive& archive);

// The Pythons that a wheel can be installed for, by its tags and its Requires-Python.

/// A wheel that admits this release of Python 3 has no upper bound.
constexpr unsigned kMaxPythonMinor = 30;

struct Python {
  unsigned minor = 0;  ///< 12 for 3.12
  bool is_free_threaded = false;
  std::string foreign_abi{};  ///< of another implementation than CPython: "pypy310_pp73"

  /// "cp312", "cp313t".
  [[nodiscard]] std::string abi() const;
  auto operator<=>(const Python&) const = default;
};

bool is_installable_for(const Package& package, const Python& python);
/// The oldest first. Another implementation is among them only if the tags name it.
std::vector<Python> pythons_of(const Package& package);
/// Runs of releases, such as "3.9", "3.11 to 3.12" and "3.13t and later".
Strings describe(std::vector<Python> pythons);

// What a set of distributions asks for, with the extras that they ask of each other.

struct ActiveRequirement {
  const Package* by;
  Requirement requirement;

  /// "torch 2.11.0 requires `sympy>=1.13`".
  [[nodiscard]] std::string text() const;
};

/// The distribution of a normalised name, or null if it is not at hand. It must outlive the demands.
using FindPackage = std::function<const Package*(const std::string&)>;

/// The requirements of the `roots`, and of all that they lead to, whose markers are certain to hold on this machine.
std::vector<ActiveRequirement> active_requirements(const std::vector<const Package*>& roots, const FindPackage& find,
                                                   const MarkerEnvironment& environment);

}  // namespace wheelfix::wheel
