// A distribution, in the place where it is installed.
#pragma once

#include "wheelfix/resolve/graph.hpp"

namespace wheelfix::resolve {

struct Distribution {
  std::string name;               ///< empty for the files of a tree that no RECORD lists
  const wheel::Package* package;  ///< null for those
  tree::Tree tree;
  std::string site;  ///< the location of its directory of `sys.path`
  bool is_checked = false;
  std::vector<tree::FilePtr> files{};
  Strings gone{};                       ///< what its RECORD lists, and is not there
  std::vector<LibraryPtr> libraries{};  ///< its programs and libraries, if it is judged

  const tree::DistInfo* info = nullptr;  ///< null if it is not installed

  /// Whether the file is in its package, and no RECORD lists it.
  [[nodiscard]] bool is_unrecorded(const std::string& file) const {
    return info != nullptr && info->strays.contains(file);
  }
  /// The path by which Python knows a file of this name: "torch/lib/libc10.so".
  [[nodiscard]] std::string path_of(const std::string& file) const;
};

struct InstalledFile {
  const Distribution* distribution;
  tree::FilePtr file;

  [[nodiscard]] const std::string& name() const { return file->name(); }
  [[nodiscard]] std::string path() const { return distribution->path_of(name()); }
  [[nodiscard]] std::string location() const { return distribution->tree.location_of(name()); }
};

/// Each file of the tree is in one at least, and in several if their RECORDs list it.
std::vector<Distribution> distributions_in(const tree::Tree& tree, bool is_checked);

}  // namespace wheelfix::resolve
