// Explains a failure in terms of what is installed, and says how to fix it. If a single command fixes the failure, the
// hint starts with that command, in backticks.
#pragma once

#include "doctor/installer.hpp"
#include "wheelfix/check/impact.hpp"
#include "wheelfix/gpu/catalogue.hpp"
#include "wheelfix/resolve/graph.hpp"
#include "wheelfix/resolve/installation.hpp"

namespace wheelfix::doctor {

struct Fix {
  std::string cause;  ///< a note for the finding; may be empty
  Hints hints;
};

class Fixes {
 public:
  Fixes(const resolve::Installation& installed, const gpu::Catalogue& gpu_catalogue, const tree::Interpreter& python,
        const System& target_system);

  /// Returns the impact's finding, with a note on its cause and with hints for a user rather than the wheel's author.
  [[nodiscard]] Finding applied_to(const check::Impact& impact) const;
  /// Returns the hint for a file that several distributions installed. It keeps one of them, preferring one that
  /// another package requires, and then one whose copy was overwritten.
  [[nodiscard]] std::string for_shared_file(const Strings& owners, const std::string& file) const;

  const resolve::Installation& installation;
  const gpu::Catalogue& catalogue;
  const System& system;
  const std::optional<unsigned> python_minor;
  const Installer installer;

 private:
  [[nodiscard]] Fix for_load(const check::Impact& impact) const;
  /// Returns the hints for a finding that has no load. The rule's own hints are kept if they suit a user.
  [[nodiscard]] Hints for_distribution(const Finding& finding, const std::string& distribution) const;
};

}  // namespace wheelfix::doctor
