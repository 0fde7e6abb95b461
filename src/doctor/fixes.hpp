// The cause of a failure in terms of what is installed, and the command that mends it. Where one command does,
// the hint starts with it, in backticks.
#pragma once

#include "doctor/installer.hpp"
#include "wheelfix/check/impact.hpp"
#include "wheelfix/gpu/catalogue.hpp"
#include "wheelfix/resolve/graph.hpp"
#include "wheelfix/resolve/installation.hpp"

namespace wheelfix::doctor {

struct Fix {
  std::string cause;  ///< a note for the finding; may be empty
  Hints command;
};

class Fixes {
 public:
  Fixes(const resolve::Installation& installed, const gpu::Catalogue& gpu_catalogue, const tree::Interpreter& python,
        const System& target_system);

  /// The finding, with its cause and the hint for someone who installs.
  [[nodiscard]] Finding applied_to(const check::Impact& impact) const;

  const resolve::Installation& installation;
  const gpu::Catalogue& catalogue;
  const System& system;
  const Installer installer;

 private:
  [[nodiscard]] Fix for_load(const check::Impact& impact) const;
  /// It is the rule's own hint, where that suits someone who installs.
  [[nodiscard]] Hints for_distribution(const Finding& finding, const std::string& distribution) const;
};

}  // namespace wheelfix::doctor
