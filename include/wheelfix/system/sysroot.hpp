// A root file system: the running system's, or an unpacked image's. Paths are relative to that root, and absolute
// symlinks resolve inside it, never to files outside the image.
#pragma once

#include <string>

#include "wheelfix/io/text.hpp"

namespace wheelfix {

class Sysroot {
 public:
  /// `directory` is treated as `/`. If it is empty, the real root is used.
  explicit Sysroot(const std::string& directory = "");

  [[nodiscard]] bool is_real_root() const { return directory_.empty(); }

  /// Returns the path with all symlinks resolved, or unchanged if it does not exist.
  [[nodiscard]] std::string real_path(const std::string& path) const;
  /// Returns the path by which this process can open the file, following symlinks within the root.
  [[nodiscard]] std::string on_disk(const std::string& path) const;
  /// Like `on_disk`, but does not follow a symlink in the last component.
  [[nodiscard]] std::string entry_on_disk(const std::string& path) const;
  /// Makes a path absolute. Relative paths start at the working directory, or for an image at its root.
  [[nodiscard]] std::string absolute(const std::string& path) const;

  [[nodiscard]] bool is_file(const std::string& path) const;
  [[nodiscard]] bool is_directory(const std::string& path) const;
  [[nodiscard]] bool is_link(const std::string& path) const;
  /// Returns the sorted names in a directory, or none if it cannot be read.
  [[nodiscard]] Strings list(const std::string& directory) const;
  /// Returns the sorted paths under `directory` that match `pattern`. `directory` itself is taken literally.
  [[nodiscard]] Strings glob(const std::string& directory, const std::string& pattern) const;
  /// Returns the contents of a small file, or "" if it cannot be read.
  [[nodiscard]] std::string read_text_or_empty(const std::string& path) const;

 private:
  [[nodiscard]] std::optional<std::string> follow_links(const std::string& path) const;

  std::string directory_;
};

}  // namespace wheelfix
