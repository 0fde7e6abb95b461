// The cause of a failure in terms of what is installed, and the command that mends it. Where one command does,
// the hint starts with it, in backticks.
#pragma once

#include "doctor/installer.hpp"
#include "wheelfix/gpu/catalogue.hpp"
#include "wheelfix/resolve/graph.hpp"
#include "wheelfix/resolve/installation.hpp"

namespace wheelfix::doctor {

struct Remedy {
  std::string cause;  ///< to add to the message; may be empty
  std::string command;
  /// Whether two things that are installed do not fit, rather than something optional being absent.
  bool is_mismatch = false;
};

class Remedies {
 public:
  Remedies(const resolve::Installation& whole, const gpu::Catalogue& known, const tree::Interpreter& python,
           const Machine& host);

  /// For a finding of the load rules, which concerns this load.
  [[nodiscard]] Remedy for_load(const Finding& finding, const resolve::Load& load) const;
  /// For a finding about a distribution. It is the rule's own hint, where that suits someone who installs.
  [[nodiscard]] std::string for_distribution(const Finding& finding, const std::string& distribution) const;
  /// For a library that some RECORD lists, and that is gone.
  [[nodiscard]] std::optional<Remedy> for_gone(const std::string& name) const;

  const resolve::Installation& installation;
  const gpu::Catalogue& catalogue;
  const Machine& machine;
  const Installer installer;

 private:
  std::map<std::string, std::pair<std::string, std::string>> gone_;  ///< by file name: its distribution and its path
};

}  // namespace wheelfix::doctor
