// Versions and version specifiers, as PEP 440 defines them.
#pragma once

#include <compare>
#include <optional>
#include <string>

#include "wheelfix/io/text.hpp"

namespace wheelfix::wheel {

struct Version {
  std::uint64_t epoch = 0;
  std::vector<std::uint64_t> release{};
  std::optional<std::pair<std::string, std::uint64_t>> pre{};  ///< "a", "b" or "rc", and its number
  std::optional<std::uint64_t> post{};
  std::optional<std::uint64_t> dev{};
  Strings local{};

  static std::optional<Version> parse(std::string_view text);
  /// Formats the version in its normalised form.
  [[nodiscard]] std::string spelled() const;
  /// Returns one component of the release segment. Omitted components are 0.
  [[nodiscard]] std::uint64_t number(std::size_t index) const { return index < release.size() ? release[index] : 0; }
  [[nodiscard]] bool is_prerelease() const { return pre || dev; }

  std::weak_ordering operator<=>(const Version& other) const;
  bool operator==(const Version& other) const { return std::is_eq(*this <=> other); }
};

/// One clause of a specifier, such as `>=1.0` or `==2.*`.
struct Clause {
  std::string relation;
  std::string text;  ///< the text after the operator
  Version version{};
  bool wildcard = false;

  [[nodiscard]] bool satisfies_specifier(const Version& candidate) const;
};

/// Returns nullopt if the specifier is invalid. An empty specifier allows every version.
std::optional<std::vector<Clause>> parse_specifier(std::string_view text);
/// Returns true if `version` satisfies the specifier. Pre-releases are allowed, as for a package that is already
/// installed.
bool satisfies_specifier(std::string_view specifier, const Version& version);

/// Returns true if at least one possible version satisfies every clause.
bool is_satisfiable(std::string_view specifier);

/// Returns true if two strings denote the same version, as `1.0-RC1` and `1.0rc1` do.
bool same_version(std::string_view a, std::string_view b);
/// Returns true if a specifier allows any version whose first component is `major`.
bool allows_major(std::string_view specifier, std::uint64_t major);
/// Returns a specifier from the minor release of `version` up to the next release that may change a SONAME. That is the
/// next major release, or the next minor one for a 0.x version or if `minor_breaks` is set.
std::string compatible_range(std::string_view version, bool minor_breaks);

}  // namespace wheelfix::wheel
