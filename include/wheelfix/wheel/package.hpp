// What a wheel says of itself. Its dist-info is the authority; the file may have any name.
#pragma once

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
  [[nodiscard]] std::vector<Requirement> requirements(const std::string& machine) const;
  /// Its requirement on `given`, such as `torch==2.8.0`, if that one's version does not meet it.
  [[nodiscard]] std::optional<std::string> requirement_unmet_by(const Package& given, const std::string& machine) const;
  /// "a macOS wheel" or the like if it is not for Linux or Android, and otherwise "".
  [[nodiscard]] std::string foreign_kind() const;
};

/// Throws if the archive is not a wheel, or has an unsafe member name.
Package read_package(const zip::Archive& archive);

}  // namespace wheelfix::wheel
