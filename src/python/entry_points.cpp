#include "wheelfix/python/entry_points.hpp"

#include <fmt/format.h>
#include <cctype>
#include <set>

#include "wheelfix/python/source.hpp"

namespace wheelfix::python {

namespace {

Strings lines_of_path_file(std::string_view text) {
  return split_nonempty(replace_all(std::string(text), "\xEF\xBB\xBF", ""), "\r\n");
}

bool is_code(const std::string& line) { return line.starts_with("import ") || line.starts_with("import\t"); }

/// Returns true for a dotted name. The check is as lenient as those of installers.
bool is_dotted_name(std::string_view text) {
  return !text.empty() && std::ranges::all_of(text, [](unsigned char letter) {
    return std::isalnum(letter) != 0 || letter == '_' || letter == '.' || letter >= 0x80;
  });
}

bool is_script_group(const std::string& group) { return group == "console_scripts" || group == "gui_scripts"; }

/// Returns the error message for an invalid script entry point, or "" if it is valid.
std::string script_error(std::string_view name, std::string_view value) {
  if (!is_dotted_name(replace_all(std::string(name), "-", "_"))) return fmt::format("invalid script name `{}`", name);
  const std::string_view target = value.ends_with(']') ? value.substr(0, value.find('[')) : value;
  const Strings parts = split(target, ":");
  if (parts.size() == 2 && is_dotted_name(trim(parts[0])) && is_dotted_name(trim(parts[1]))) return "";
  return fmt::format("invalid entry point for script `{}`: installers require `module:function`, not `{}`", name,
                     value);
}

}  // namespace

Strings entry_point_errors(std::string_view text) {
  if (text.starts_with("\xEF\xBB\xBF"))
    return {"cannot parse the first entry point group: the file starts with a byte-order mark"};
  Strings faults;
  std::optional<std::string> group;
  std::set<std::pair<std::string, std::string>> seen;  // (group, name); the name is "" for a group's heading
  for (const std::string& whole : split_nonempty(text, "\r\n")) {
    const std::string_view line = trim(whole);
    if (line.empty() || line.starts_with('#')) continue;
    if (line.starts_with('[') && line.ends_with(']')) {
      group = line.substr(1, line.size() - 2);
      if (!seen.emplace(*group, "").second)
        faults.push_back(fmt::format("duplicate entry point group `{}`: uv and PyPI reject duplicates", line));
      continue;
    }
    const std::size_t equals = line.find('=');
    if (!group || equals == std::string_view::npos) {
      faults.push_back(
          fmt::format("invalid entry point line `{}`: expected `name = value` under a `[group]` heading", line));
      continue;
    }
    const std::string name(trim(line.substr(0, equals)));
    if (!seen.emplace(*group, name).second)
      faults.push_back(
          fmt::format("duplicate entry point `{}` in `[{}]`: uv and PyPI reject duplicates", name, *group));
    if (!is_script_group(*group)) continue;
    if (std::string fault = script_error(name, trim(line.substr(equals + 1))); !fault.empty())
      faults.push_back(std::move(fault));
  }
  return faults;
}

std::vector<EntryPoint> parse_entry_points(std::string_view text) {
  std::vector<EntryPoint> entries;
  std::string group;
  for (const std::string& whole : split_nonempty(text, "\r\n")) {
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
    for (const Literal& literal : scan_source(line).literals) {
      if (literal.text.starts_with('/')) directories.push_back({std::string(literal.text), true});
    }
  }
  return directories;
}

}  // namespace wheelfix::python
