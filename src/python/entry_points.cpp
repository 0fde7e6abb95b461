#include "wheelfix/python/entry_points.hpp"

#include "wheelfix/python/source.hpp"

namespace wheelfix::python {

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
  for (const std::string& line : words(replace_all(std::string(text), "\xEF\xBB\xBF", ""), "\r\n")) {
    if (!line.starts_with("import ") && !line.starts_with("import\t")) continue;
    for (const Import& import : scan_source(line).imports) {
      if (import.is_certain) modules.push_back(import.module);
    }
  }
  return modules;
}

}  // namespace wheelfix::python
