// A machine's file system: this one's, or an unpacked image's. Paths are that machine's own, and its absolute links
// lead to its own files, never to ours.
#pragma once

#include <string>

#include "wheelfix/io/text.hpp"

namespace wheelfix {

class Sysroot {
 public:
  /// `directory` stands for the machine's `/`. Without one, it is ours.
  explicit Sysroot(const std::string& directory = "");

  [[nodiscard]] bool is_ours() const { return directory_.empty(); }

  /// The path with no symbolic link in it, or as given if it does not exist.
  [[nodiscard]] std::string real_path(const std::string& path) const;
  /// The path by which we open the file that this one leads to.
  [[nodiscard]] std::string on_disk(const std::string& path) const;
  /// The same for the name itself, which may be a link.
  [[nodiscard]] std::string entry_on_disk(const std::string& path) const;
  /// Relative paths start at our working directory, or at an image's top.
  [[nodiscard]] std::string absolute(const std::string& path) const;

  [[nodiscard]] bool is_file(const std::string& path) const;
  [[nodiscard]] bool is_directory(const std::string& path) const;
  [[nodiscard]] bool is_link(const std::string& path) const;
  /// Sorted names; none if the directory cannot be read.
  [[nodiscard]] Strings list(const std::string& directory) const;
  /// The sorted paths under `directory`, which is no pattern, that match one.
  [[nodiscard]] Strings glob(const std::string& directory, const std::string& pattern) const;
  /// A small file, or "" if there is none that can be read.
  [[nodiscard]] std::string text_if_any(const std::string& path) const;

 private:
  [[nodiscard]] std::optional<std::string> follow_links(const std::string& path) const;

  std::string directory_;
};

}  // namespace wheelfix
