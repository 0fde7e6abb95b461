#include "wheelfix/python/entry_points.hpp"

#include "wheelfix/python/source.hpp"

namespace wheelfix::python {

namespace {

Strings lines_of_path_file(std::string_view text) {
  return words(replace_all(std::string(text), "\xEF\xBB\xBF", ""), "\r\n");
}

bool is_code(const std::string& line) { return line.starts_with("import ") || line.starts_with("import\t"); }

}  // namespace

std::vector<EntryPoint> parse_entry_points(std::string_view text) {
  std::vector<EntryPoint> entries;
  std::string group;
  for (const std::string& whole : words(text, "\r\n")) {
    const std::string_view line = trim(whole);
    const std::size_t equals = line.find('=');
    if (line.starts_with('[') && line.ends_with(']')) group = line.substr(1, line.size() - 2);
    if (line.starts_with('#') || line.starts_with('[') || equals == std::string_view::npos) continue;
    const std::string_view value = line.substr(equals + 1);
    entries.push_back({group, std::string(trim(line.substr(0, equals))),
                       std::string(trim(value.substr(0, value.find_first_of(":["))))});
  }
  return entries;
}

Strings imports_of_path_file(std::string_view text) {
  Strings modules;
  for (const std::string& line : lines_of_path_file(text)) {
    if (!is_code(line)) continue;
    for (const Import& import : scan_source(line).imports) {
      if (import.is_certain) modules.push_back(import.module);
    }
  }
  return modules;
}

std::vector<PathLine> directories_of_path_file(std::string_view text) {
  std::vector<PathLine> directories;
  for (const std::string& line : lines_of_path_file(text)) {
    if (line.starts_with('#') || trim(line).empty()) continue;
    if (!is_code(line)) directories.push_back({line.substr(0, line.find_last_not_of(" \t") + 1), false});
    if (!is_code(line) || !has(line, "addsitedir")) continue;
    for (const Literal& it : scan_source(line).literals) {
      if (it.text.starts_with('/')) directories.push_back({std::string(it.text), true});
    }
  }
  return directories;
}

}  // namespace wheelfix::python
