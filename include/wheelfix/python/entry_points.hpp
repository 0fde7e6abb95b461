// The two kinds of file that have Python import a module which no source names.
#pragma once

#include "wheelfix/io/text.hpp"

namespace wheelfix::python {

struct EntryPoint {
  std::string group;
  std::string name;
  std::string module;
};

/// Of an `entry_points.txt`.
std::vector<EntryPoint> parse_entry_points(std::string_view text);
/// Why installers or PyPI would refuse that file, each as a sentence about it.
Strings faults_of_entry_points(std::string_view text);
/// What a `.pth` file is certain to import each time that Python starts.
Strings imports_of_path_file(std::string_view text);

struct PathLine {
  std::string directory;
  bool is_site;  ///< it is given to `site.addsitedir`, so its own `.pth` files are read too
};

/// What a `.pth` file adds to `sys.path`.
std::vector<PathLine> directories_of_path_file(std::string_view text);

}  // namespace wheelfix::python
