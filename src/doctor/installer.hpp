// The commands of whichever installer owns a distribution: pip, uv, conda or the system's.
#pragma once

#include "wheelfix/resolve/installation.hpp"
#include "wheelfix/tree/interpreter.hpp"

namespace wheelfix::doctor {

class Installer {
 public:
  Installer(const resolve::Installation& installation, const tree::Interpreter& python, const Sysroot& root);

  // Each gives a command in backticks.

  /// `options` are those that pip and uv both know.
  [[nodiscard]] std::string install(const Strings& requirements, const std::string& options = "") const;
  /// Of distributions that have written over each other's files, this leaves one, whole.
  [[nodiscard]] std::string keep_only(const std::string& kept, const Strings& distributions) const;
  /// The same release, though the installer takes it to be there.
  [[nodiscard]] std::string reinstall(const std::string& distribution) const;
  /// The same for one whose files uv has made symbolic links.
  [[nodiscard]] std::string reinstall_without_links(const std::string& distribution) const;
  /// The index's build of the same release, in the place of a local one such as `2.11.0+cpu`.
  [[nodiscard]] std::string replace_local_version(const std::string& distribution) const;
  /// For an editable project, or "".
  [[nodiscard]] std::string rebuild(const std::string& distribution) const;
  /// Has conda put its own build of a distribution in the place of pip's, or "" if `beside` is not conda's.
  [[nodiscard]] std::string replace_with_conda(const std::string& distribution, const std::string& framework) const;
  /// Gives a virtual environment a Python of this release again, or "" if it is none.
  [[nodiscard]] std::string restore_python(const std::string& release) const;
  /// For a library of the conda prefix, or "".
  [[nodiscard]] std::string update_with_conda(const resolve::LibraryPtr& library) const;
  /// Has conda bring back what a distribution of its own needs, or "" if it is not conda's.
  [[nodiscard]] std::string restore_with_conda(const std::string& distribution, const std::string& library) const;
  /// The system's package that has a library or a program.
  [[nodiscard]] std::string install_on_system(const std::string& library) const;

 private:
  [[nodiscard]] bool has_only_uv() const;
  [[nodiscard]] std::string pip(const std::string& verb) const;
  [[nodiscard]] std::string conda(const std::string& verb) const;
  [[nodiscard]] std::string uninstall(const Strings& distributions) const;
  /// What asks for just the build that is installed.
  [[nodiscard]] std::string exact_requirement(const std::string& distribution) const;
  [[nodiscard]] std::string debian_package_with(const std::string& path) const;
  [[nodiscard]] std::string reinstall_with_conda(const std::string& package) const;
  [[nodiscard]] std::string installer_of(const std::string& distribution) const;
  [[nodiscard]] std::string conda_package_of(const resolve::Distribution& distribution) const;
  [[nodiscard]] std::string reinstall_without_duplicates(const resolve::Distribution& distribution) const;

  const resolve::Installation& installation_;
  const tree::Interpreter& python_;
  const Sysroot& root_;
  bool is_venv_;
  bool is_uv_venv_;
  bool is_conda_prefix_;
};

}  // namespace wheelfix::doctor
