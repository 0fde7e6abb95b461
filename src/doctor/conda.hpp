// Builds commands for a conda prefix, for the tool that manages it: conda, mamba, micromamba or pixi.
#pragma once

#include "wheelfix/tree/site_packages.hpp"

namespace wheelfix::doctor {

class Conda {
 public:
  Conda(std::string prefix, const Sysroot& root);

  [[nodiscard]] bool is_prefix() const { return is_prefix_; }
  [[nodiscard]] bool is_pixi() const { return pixi_.has_value(); }
  /// Returns the package of this prefix that installed a file.
  [[nodiscard]] std::optional<tree::CondaPackage> owner_of(const std::string& path) const;

  // These return a shell command, without backticks.

  /// Installs `specs`, from the channel of the package `like` if there is one.
  [[nodiscard]] std::string install(const Strings& specs, const std::optional<tree::CondaPackage>& like) const;
  [[nodiscard]] std::string update(const std::vector<tree::CondaPackage>& packages) const;
  /// Reinstalls the same build.
  [[nodiscard]] std::string reinstall(const tree::CondaPackage& package) const;
  /// Installs the direct and indirect dependencies that were removed. If there are none, it reinstalls the package.
  [[nodiscard]] std::string restore_dependencies(const tree::CondaPackage& package) const;
  /// Runs a pixi command on this environment's workspace.
  [[nodiscard]] std::string pixi(const std::string& verb, const Strings& arguments) const;
  /// Reinstalls a conda or PyPI package as pixi's lock file has it.
  [[nodiscard]] std::string reinstall_with_pixi(const std::string& name) const;

 private:
  [[nodiscard]] std::string run(const std::string& verb, const Strings& arguments) const;

  std::string prefix_;
  const Sysroot& root_;
  bool is_prefix_;
  std::string program_;
  std::optional<tree::PixiEnvironment> pixi_;
  mutable std::map<std::string, Strings> depends_;  ///< by installed package; read on first use
};

/// Quotes each text as one word for a shell, and joins them.
std::string shell_words(const Strings& texts);
/// Removes a URL's query, which may be signed, and its user and password. An SSH user, such as `git`, is no secret.
std::string without_secrets(std::string url);

}  // namespace wheelfix::doctor
