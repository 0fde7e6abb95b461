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
/// What a `.pth` file is certain to import each time that Python starts.
Strings imports_of_path_file(std::string_view text);

}  // namespace wheelfix::python
