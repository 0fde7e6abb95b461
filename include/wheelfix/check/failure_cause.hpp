// Explains a load failure in terms of what is installed. The explanation decides how severe the failure is
// (impact.hpp), and which command fixes it (`doctor`).
#pragma once

#include "wheelfix/check/check.hpp"

namespace wheelfix::check {

struct FailureCause {
  enum class Kind : std::uint8_t {
    unknown,
    leftover,  ///< no RECORD lists the module, and it shadows the installed one
    // A library was not found.
    not_installed,
    deleted,              ///< `distribution` installed it as `path`
    corrupt,              ///< `library` is the installed copy
    not_on_search_path,   ///< `library` is the installed copy
    blocked,              ///< the loader stops at `path`, on LD_LIBRARY_PATH, which is not a library
    cpu_build,            ///< `distribution` is installed in a build that does not include it
    other_major_version,  ///< `library` is the version that is installed
    // A symbol is undefined. `library` should have defined it, and `edge` loads that library.
    system_library,
    overwritten,  ///< several distributions installed the library
    same_distribution,
    other_distribution,
  };

  Kind kind = Kind::unknown;
  resolve::LibraryPtr library{};
  const resolve::Edge* edge = nullptr;
  std::string distribution{};
  std::string path{};

  /// Returns true if two installed components are incompatible, and false if something optional is merely absent.
  [[nodiscard]] bool is_version_mismatch() const;
};

class FailureCauses {
 public:
  explicit FailureCauses(const CheckContext& context);

  /// Returns the cause of `finding`, which must come from a load rule and affect `load`.
  [[nodiscard]] FailureCause of(const Finding& finding, const resolve::Load& load) const;

 private:
  [[nodiscard]] std::optional<FailureCause> if_deleted(const std::string& library) const;
  [[nodiscard]] FailureCause of_missing_library(const std::string& name, const resolve::Load& load) const;
  [[nodiscard]] FailureCause of_undefined_symbol(const Finding& finding, const resolve::Load& load) const;

  CheckContext context_;
  std::map<std::string, FailureCause> deleted_;  ///< by file name
};

}  // namespace wheelfix::check
