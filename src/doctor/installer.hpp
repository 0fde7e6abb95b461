// Builds commands for whichever installer manages a distribution: pip, uv, conda, pixi or the system's package manager.
#pragma once

#include "doctor/conda.hpp"
#include "wheelfix/io/finding.hpp"
#include "wheelfix/resolve/installation.hpp"
#include "wheelfix/tree/interpreter.hpp"

namespace wheelfix::doctor {

class Installer {
 public:
  Installer(const resolve::Installation& installation, const tree::Interpreter& python, const Sysroot& root);

  // Each public function returns a hint that starts with a shell command in backticks, unless its comment says
  // otherwise. If the command needs something that only the user can supply, the hint starts with words instead.

  [[nodiscard]] std::string install(const Strings& requirements) const;
  /// Installs the requirements of `distribution` that are not installed at all.
  [[nodiscard]] std::string install_absent(const Strings& requirements, const std::string& distribution) const;
  [[nodiscard]] std::string upgrade(const Strings& distributions) const;
  /// Uninstalls the conflicting `distributions` and reinstalls `kept`, restoring its overwritten files.
  [[nodiscard]] std::string keep_only(const std::string& kept, const Strings& distributions) const;
  /// Reinstalls the same build from where it came, even though the installer considers it installed.
  [[nodiscard]] std::string reinstall(const std::string& distribution) const;
  /// Replaces a distribution that was installed for another operating system with the same version for this one.
  [[nodiscard]] std::string replace_foreign(const std::string& distribution) const;
  /// Reinstalls a distribution whose files uv installed as symlinks, with copies instead.
  [[nodiscard]] std::string reinstall_without_links(const std::string& distribution) const;
  /// Replaces a local version such as `2.11.0+cpu` with the package index's build of the same version.
  [[nodiscard]] std::string replace_local_version(const std::string& distribution) const;
  /// Rebuilds an editable project. Returns "" if the distribution is not one.
  [[nodiscard]] std::string rebuild(const std::string& distribution) const;
  /// Replaces pip's build of a distribution with conda's. Returns "" unless conda installed `framework`, and did not
  /// install the distribution.
  [[nodiscard]] std::string replace_with_conda(const std::string& distribution, const std::string& framework) const;
  /// Recreates a virtual environment's interpreter with this Python version. Returns "" outside a virtual environment.
  [[nodiscard]] std::string restore_python(const std::string& release) const;
  /// Restores a library that a conda-installed distribution depends on. Returns "" if conda did not install the
  /// distribution.
  [[nodiscard]] std::string restore_with_conda(const std::string& distribution, const std::string& library) const;
  /// Returns hints for restoring a library that Python itself needs, from `file`.
  [[nodiscard]] Hints restore_for_python(const std::string& library, const std::string& file) const;
  /// Returns hints for installing the system package that provides a library or an executable. The first is a command
  /// if the package's name is known or can be guessed.
  [[nodiscard]] Hints install_on_system(const std::string& library) const;

  /// Returns the conda package that installed a distribution.
  [[nodiscard]] std::optional<tree::CondaPackage> conda_package_of(const std::string& distribution) const;
  [[nodiscard]] const Conda& conda() const { return conda_; }

 private:
  [[nodiscard]] bool has_only_uv() const;
  [[nodiscard]] bool is_from_default_index(const std::string& distribution) const;
  [[nodiscard]] bool is_from_pixi(const std::string& distribution) const;
  [[nodiscard]] std::string bundled_pip() const;
  [[nodiscard]] std::string pip(const std::string& verb) const;
  [[nodiscard]] std::string pip_install(const Strings& requirements, Strings options) const;
  [[nodiscard]] std::string uninstall(const Strings& distributions) const;
  /// Returns a hint whose `command` ends in `pip install`, followed by what selects exactly the installed build.
  [[nodiscard]] std::string install_same_build(const std::string& command, const std::string& distribution) const;
  /// Returns the options that keep the installer from reusing a file that was corrupted in place.
  [[nodiscard]] std::string fresh_copy() const;
  [[nodiscard]] std::string target_of(const resolve::Distribution& distribution) const;
  [[nodiscard]] std::string debian_package_with(const std::string& path) const;
  [[nodiscard]] std::string installer_of(const std::string& distribution) const;
  [[nodiscard]] std::string reinstall_without_duplicates(const resolve::Distribution& distribution) const;
  [[nodiscard]] std::string restore_conda_library(const std::string& library,
                                                  const std::optional<tree::CondaPackage>& dependent) const;

  const resolve::Installation& installation_;
  const tree::Interpreter& python_;
  const Sysroot& root_;
  Conda conda_;
  bool is_venv_;
  bool is_uv_venv_;
};

std::string in_backticks(const std::string& command);
/// Turns a hint of the `Installer` into one that follows another hint.
std::string as_alternative(const std::string& hint);

}  // namespace wheelfix::doctor
