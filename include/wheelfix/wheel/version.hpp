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
  /// In its normal form.
  [[nodiscard]] std::string spelled() const;
  /// A number of the release. Those that are not written are 0.
  [[nodiscard]] std::uint64_t number(std::size_t index) const { return index < release.size() ? release[index] : 0; }
  [[nodiscard]] bool is_prerelease() const { return pre || dev; }

  std::weak_ordering operator<=>(const Version& other) const;
  bool operator==(const Version& other) const { return std::is_eq(*this <=> other); }
};

/// One clause of a specifier, such as `>=1.0` or `==2.*`.
struct Clause {
  std::string relation;
  std::string text;  ///< what follows the relation
  Version version{};
  bool wildcard = false;

  [[nodiscard]] bool satisfies_specifier(const Version& candidate) const;
};

/// Nothing if it is not a specifier. An empty one admits every version.
std::optional<std::vector<Clause>> parse_specifier(std::string_view text);
/// Pre-releases count, as they do for one that is installed already.
bool satisfies_specifier(std::string_view specifier, const Version& version);

/// Whether any version at all meets every clause.
bool can_be_met(std::string_view specifier);

/// Whether two spellings mean one version, as `1.0-RC1` and `1.0rc1` do.
bool same_version(std::string_view a, std::string_view b);
/// Whether a specifier allows any release whose first number is `major`.
bool allows_major(std::string_view specifier, std::uint64_t major);
/// From `version`'s minor release up to the next that may change a soname: the next major one, or the next minor.
std::string compatible_range(std::string_view version, bool minor_breaks);

}  // namespace wheelfix::wheel
