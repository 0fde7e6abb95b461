// Small operations on strings, lists and slash-separated paths.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace wheelfix {

using Strings = std::vector<std::string>;

template <typename List, typename Value>
bool contains(const List& list, const Value& value) {
  return std::find(list.begin(), list.end(), value) != list.end();
}

template <typename List, typename Value>
void add_once(List& list, const Value& value) {
  if (!contains(list, value)) list.emplace_back(value);
}

template <typename List>
void extend(List& list, const List& more) {
  list.insert(list.end(), more.begin(), more.end());
}

bool has(std::string_view text, std::string_view part);
/// Splits at any of the `separators`, and keeps empty fields. An empty text has no fields.
Strings split(std::string_view text, std::string_view separators);
/// Like `split`, but drops empty fields.
Strings split_nonempty(std::string_view text, std::string_view separators);
std::string join(const Strings& parts, std::string_view separator);
std::string_view trim(std::string_view text);
std::string lower(std::string_view text);
std::string replace_all(std::string text, std::string_view from, std::string_view to);
std::optional<std::uint64_t> parse_number(std::string_view digits);

bool matches(const std::string& glob, const std::string& text);
bool matches_any(const Strings& globs, const std::string& text);
/// Returns true if the glob matches the member's full path or its base name.
bool matches_member(const std::string& glob, const std::string& member);
/// Returns true if the glob matches the whole path or its trailing components. A glob that ends with a slash matches
/// everything under that directory.
bool matches_path(const std::string& glob, const std::string& path);
bool is_glob(std::string_view text);
/// Returns up to three candidates that `typed` may be a misspelling of, closest first.
Strings near_misses(std::string_view typed, const Strings& candidates);

/// Formats a list for a message: "`a`, `b` and 3 more".
std::string format_list(const Strings& items, std::size_t max_shown = 5);
/// Formats a count with its noun: "1 file", "2 files".
std::string pluralize(std::size_t count, std::string_view one, std::string_view many = {});
std::string format_size(std::uint64_t bytes);
/// Parses a size such as "300MiB", "1.5 GB" or "4096". Throws a usage error if the text is invalid.
std::uint64_t parse_size(std::string_view text);

/// Quotes the text, if necessary, so that a shell reads it as one word.
std::string shell_word(const std::string& text);
/// Escapes anything that could control a terminal or forge a line of output: control characters, bidirectional
/// overrides and invalid UTF-8.
std::string printable(std::string_view text);

/// Escapes the sequences that a CI runner treats as commands: `::` at the start of a line, and `##[` or a similar
/// marker anywhere. `hash` is the escape for `#` in the line's format.
std::string escape_ci_commands(std::string line, std::string_view hash = "\\x23");

/// The parts of a shared library's file name. `lib/libcudnn_ops.so.9.1` has the stem "libcudnn_ops" and the version
/// "9.1".
struct LibraryName {
  explicit LibraryName(std::string_view path);
  /// Returns the stem without `lib`: "cudnn_ops".
  [[nodiscard]] std::string bare() const { return stem.starts_with("lib") ? stem.substr(3) : stem; }
  /// Returns the first number of the version, or "".
  [[nodiscard]] std::string major() const { return version.substr(0, version.find('.')); }

  std::string stem;  ///< the whole file name, if that has no `.so`
  std::string version;
};
/// Returns true if the file is named like a shared library or an extension module.
bool is_library_name(std::string_view path);

std::string base_name(std::string_view path);
/// Replaces the last component of `path`, and keeps the rest exactly as it is written.
std::string with_base_name(std::string_view path, std::string_view name);
std::string directory_of(std::string_view path);
/// Joins two paths, and resolves `.` and `..` without accessing the file system.
std::string join_path(std::string_view directory, std::string_view path);
std::string relative_path(std::string_view from_directory, std::string_view to);

}  // namespace wheelfix
