// Parses `entry_points.txt` and `.pth` files. Both make Python import modules that no source file names.
#pragma once

#include "wheelfix/io/text.hpp"

namespace wheelfix::python {

struct EntryPoint {
  std::string group;
  std::string name;
  std::string module;
};

/// Parses the text of an `entry_points.txt`.
std::vector<EntryPoint> parse_entry_points(std::string_view text);
/// Returns one error message for each reason why installers or PyPI would reject an `entry_points.txt`.
Strings entry_point_errors(std::string_view text);
/// Returns the modules that a `.pth` file imports unconditionally whenever Python starts.
Strings imports_of_path_file(std::string_view text);

struct PathLine {
  std::string directory;
  bool is_site;  ///< added with `site.addsitedir`, so the directory's own `.pth` files are read too
};

/// Returns the directories that a `.pth` file adds to `sys.path`.
std::vector<PathLine> directories_of_path_file(std::string_view text);

}  // namespace wheelfix::python
