// The platforms and Python versions that a wheel can be installed on. A release has wheels for many such targets, and
// an installer picks one.
#pragma once

#include <set>

#include "wheelfix/policy/policy.hpp"
#include "wheelfix/tree/read_wheel.hpp"
#include "wheelfix/wheel/package.hpp"

namespace wheelfix::release {

struct Target {
  std::string arch;  ///< empty for the `any` platform tag
  policy::Libc libc = policy::Libc::glibc;
  wheel::Python python{};

  /// On these platforms, the version of the operating system is treated as the libc version.
  [[nodiscard]] bool is_macos_or_windows() const;
  /// Returns a description such as "x86_64 with glibc".
  [[nodiscard]] std::string platform() const;
  auto operator<=>(const Target&) const = default;
};

/// The targets that one wheel's tags and Requires-Python allow.
class Targets {
 public:
  explicit Targets(const wheel::Package& package);

  [[nodiscard]] std::vector<Target> all() const;
  [[nodiscard]] bool has(const Target& target) const;
  /// Returns the oldest libc version that the wheel supports on the target's platform. Returns nullopt if the wheel
  /// does not support that platform, and 0.0 if its tag has no version.
  [[nodiscard]] std::optional<std::pair<unsigned, unsigned>> oldest_libc(const Target& target) const;

 private:
  std::vector<wheel::Python> pythons_;
  std::vector<policy::Tag> platforms_;
  bool is_for_any_platform_ = false;
  const wheel::Package* package_;
};

// Splitting a set of wheels, which may be a whole build matrix, into subsets that can be installed together.

/// The wheels that an installer would select for one target.
struct Selection {
  Target target;
  std::set<std::size_t> wheels;
  bool has_one_python = true;  ///< false if several Pythons select these wheels; `target` has the oldest
};

struct Selections {
  std::vector<Selection> each;
  std::vector<Findings> violations;  ///< for each wheel, why it cannot be installed with the others
};

Selections select_wheels(const std::vector<tree::PackedTree>& wheels);

}  // namespace wheelfix::release
