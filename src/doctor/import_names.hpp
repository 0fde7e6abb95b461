// Relates the names that `--import` is given, and the files in a traceback, to the installed distributions.
#pragma once

#include <functional>
#include <map>

#include "wheelfix/resolve/installation.hpp"

namespace wheelfix::doctor {

class InstalledModules {
 public:
  InstalledModules(const resolve::Installation& installation, const Sysroot& root);

  /// Returns the modules that match a glob and have as many dots as it has, in the distributions that `is_selected`
  /// accepts. Tests and scripts such as `setup.py` never match.
  [[nodiscard]] Strings matching(const std::string& glob,
                                 const std::function<bool(const std::string&)>& is_selected) const;
  /// Returns the top-level modules that the user may have meant by a name that Python did not find.
  [[nodiscard]] Strings suggestions_for(const std::string& name) const;
  /// Returns the distributions that installed the module or, if there are none, its nearest parent package.
  [[nodiscard]] Strings owners_of_module(const std::string& module) const;
  /// Returns the distributions that installed exactly this module.
  [[nodiscard]] Strings installers_of(const std::string& module) const;
  /// Returns the distributions that list the file at an absolute path, each with that file.
  [[nodiscard]] std::vector<resolve::InstalledFile> owners_of_file(const std::string& path) const;

 private:
  struct Owner {
    std::string distribution;
    bool matches_globs;
  };

  void add(const resolve::Distribution& distribution);

  const resolve::Installation& installation_;
  const Sysroot& root_;
  std::map<std::string, std::vector<Owner>> modules_;  ///< includes namespace packages, and deleted modules
  std::multimap<std::string, resolve::InstalledFile> files_by_base_name_;
};

}  // namespace wheelfix::doctor
