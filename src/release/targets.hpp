// Where a wheel can be installed. A release has a wheel for each of many targets, and an installer picks one.
#pragma once

#include <set>

#include "wheelfix/policy/policy.hpp"
#include "wheelfix/tree/read_wheel.hpp"
#include "wheelfix/wheel/package.hpp"

namespace wheelfix::release {

struct Target {
  std::string arch;  ///< empty for any platform at all
  policy::Libc libc = policy::Libc::glibc;
  wheel::Python python{};

  /// macOS or Windows, where the "C library" is the system itself.
  [[nodiscard]] bool is_macos_or_windows() const;
  /// "x86_64 with glibc".
  [[nodiscard]] std::string platform() const;
  auto operator<=>(const Target&) const = default;
};

/// What one wheel's tags and Requires-Python admit.
class Targets {
 public:
  explicit Targets(const wheel::Package& package);

  [[nodiscard]] std::vector<Target> all() const;
  [[nodiscard]] bool has(const Target& target) const;
  /// The version of the oldest C library with which it is installed on the target's platform. Nothing if it never is,
  /// and zeros if it names none.
  [[nodiscard]] std::optional<std::pair<unsigned, unsigned>> oldest_libc(const Target& target) const;

 private:
  std::vector<wheel::Python> pythons_;
  std::vector<policy::Tag> platforms_;
  bool is_for_any_platform_ = false;
  const wheel::Package* package_;
};

// Splits a set of wheels, which may be a whole matrix, into what can be installed together.

/// The wheels that an installer would take for one target.
struct Selection {
  Target target;
  std::set<std::size_t> wheels;
  bool has_one_python = true;  ///< or else it is the selection of several, of which the target has the oldest
};

struct Selections {
  std::vector<Selection> each;
  std::vector<Findings> violations;  ///< for each wheel, why it cannot be installed with the others
};

Selections select_wheels(const std::vector<tree::PackedTree>& wheels);

}  // namespace wheelfix::release
