// The commands of whichever installer owns a distribution: pip, uv or conda.
#pragma once

#include "wheelfix/resolve/installation.hpp"
#include "wheelfix/tree/interpreter.hpp"

namespace wheelfix::doctor {

class Installer {
 public:
  Installer(const resolve::Installation& installation, const tree::Interpreter& python, const Root& root);

  // Each gives a command in backticks.

  /// `options` are those that pip and uv both know.
  [[nodiscard]] std::string install(const Strings& requirements, const std::string& options = "") const;
  [[nodiscard]] std::string uninstall(const Strings& distributions) const;
  /// The same release, though the installer takes it to be there.
  [[nodiscard]] std::string reinstall(const std::string& distribution) const;
  /// For a library of the conda prefix, or "".
  [[nodiscard]] std::string update_with_conda(const resolve::LibraryPtr& library) const;
  /// Has conda bring back what a distribution of its own needs, or "" if it is not conda's.
  [[nodiscard]] std::string restore_with_conda(const std::string& distribution, const std::string& library) const;
  /// The system's package that has a library.
  [[nodiscard]] std::string install_on_system(const std::string& library) const;

 private:
  [[nodiscard]] std::string pip(const std::string& verb) const;
  [[nodiscard]] std::string reinstall_with_conda(const std::string& package) const;
  [[nodiscard]] std::string installer_of(const std::string& distribution) const;
  [[nodiscard]] std::string conda_package_with(const std::string& path) const;

  const resolve::Installation& installation_;
  const tree::Interpreter& python_;
  const Root& root_;
  bool is_uvs_;
  bool is_condas_;
};

}  // namespace wheelfix::doctor
