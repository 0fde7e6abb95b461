// A Python distribution and the location at which it is installed.
#pragma once

#include "wheelfix/resolve/graph.hpp"

namespace wheelfix::resolve {

struct Distribution {
  std::string name;               ///< empty for the placeholder that holds the files that no RECORD lists
  const wheel::Package* package;  ///< null for that placeholder
  tree::Tree tree;
  std::string site;  ///< the `sys.path` directory that it is installed in
  bool is_checked = false;
  std::vector<tree::FilePtr> files{};
  Strings missing_files{};              ///< the files that its RECORD lists but that are missing
  std::vector<LibraryPtr> libraries{};  ///< its executables and libraries, if `is_checked`

  const tree::DistInfo* info = nullptr;  ///< null if it is not installed

  /// Whether the file is inside one of the distribution's packages, although no RECORD lists it.
  [[nodiscard]] bool is_unrecorded(const std::string& file) const {
    return info != nullptr && info->unrecorded_files.contains(file);
  }
  /// Returns the path of a file of the tree relative to site-packages: "torch/lib/libc10.so".
  [[nodiscard]] std::string path_of(const std::string& file) const;
};

struct InstalledFile {
  const Distribution* distribution;
  tree::FilePtr file;

  [[nodiscard]] const std::string& name() const { return file->name(); }
  [[nodiscard]] std::string path() const { return distribution->path_of(name()); }
  [[nodiscard]] std::string location() const { return distribution->tree.location_of(name()); }
};

/// Splits a tree into distributions. Every file is in at least one, and in several if several RECORDs list it.
std::vector<Distribution> distributions_in(const tree::Tree& tree, bool is_checked);

}  // namespace wheelfix::resolve
