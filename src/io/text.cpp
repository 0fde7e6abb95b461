#include "wheelfix/io/text.hpp"

#include <fmt/ranges.h>
#include <fnmatch.h>
#include <array>
#include <cctype>
#include <charconv>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <numeric>

#include "wheelfix/io/error.hpp"
#include "wheelfix/io/limits.hpp"

namespace wheelfix {
namespace {

std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    std::size_t diagonal = row[0]++;
    for (std::size_t j = 1; j <= b.size(); ++j) {
      diagonal = std::exchange(row[j], std::min({row[j] + 1, row[j - 1] + 1, diagonal + (letter == b[j - 1] ? 0 : 1)}));
    }
  }
  return row.back();
}

/// Returns the length of the UTF-8 character at the start of `text`, or 0 if it is invalid or not printable.
std::size_t printable_length(std::string_view text) {
  const auto lead = static_cast<std::uint8_t>(text[0]);
  if (lead < 0x80) return lead >= 0x20 && lead != 0x7F ? 1 : 0;
  const auto length = static_cast<std::size_t>(std::countl_one(lead));
  if (length < 2 || length > 4 || length > text.size()) return 0;
  std::uint32_t code = lead & (0x7FU >> length);
  for (const char next : text.substr(1, length - 1)) {
    if ((next & 0xC0) != 0x80) return 0;
    code = code << 6U | (next & 0x3FU);
  }
  constexpr std::array<std::uint32_t, 5> kMinCodePoint{0, 0, 0xA0, 0x800, 0x10000};
  const auto between = [code](std::uint32_t low, std::uint32_t high) { return code >= low && code <= high; };
  const bool invisible = between(0x200B, 0x200F) || between(0x2028, 0x202E) || between(0x2060, 0x206F);
  return between(kMinCodePoint.at(length), 0x10FFFF) && !between(0xD800, 0xDFFF) && !invisible ? length : 0;
}

/// Returns the position of `.so` in a file name, or npos. Skips matches that only start a word, such as `.sock`.
std::size_t find_library_suffix(std::string_view name) {
  std::size_t at = name.find(".so");
  while (at != std::string_view::npos && at + 3 < name.size() &&
         std::isalpha(static_cast<unsigned char>(name[at + 3])) != 0)
    at = name.find(".so", at + 1);
  return at;
}

}  // namespace

bool has(std::string_view text, std::string_view part) { return text.find(part) != std::string_view::npos; }

Strings split(std::string_view text, std::string_view separators) {
  Strings fields;
  for (std::size_t start = 0; !text.empty() && start <= text.size();) {
    const std::size_t end = std::min(text.find_first_of(separators, start), text.size());
    fields.emplace_back(text.substr(start, end - start));
    start = end + 1;
  }
  return fields;
}

Strings split_nonempty(std::string_view text, std::string_view separators) {
  Strings fields = split(text, separators);
  std::erase(fields, "");
  return fields;
}

std::string join(const Strings& parts, std::string_view separator) {
  return fmt::to_string(fmt::join(parts, separator));
}

std::string_view trim(std::string_view text) {
  constexpr std::string_view kBlank = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(kBlank), text.size()));
  return text.substr(0, text.find_last_not_of(kBlank) + 1);
}

std::string lower(std::string_view text) {
  std::string result(text);
  for (char& letter : result) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  return result;
}

std::string replace_all(std::string text, std::string_view from, std::string_view to) {
  std::string result;
  std::size_t done = 0;
  for (std::size_t at = text.find(from); at != std::string::npos; at = text.find(from, done)) {
    result.append(text, done, at - done).append(to);
    done = at + from.size();
  }
  return result + text.erase(0, done);
}

std::optional<std::uint64_t> parse_number(std::string_view digits) {
  std::uint64_t value = 0;
  const char* last = std::to_address(digits.end());
  const auto [end, error] = std::from_chars(std::to_address(digits.begin()), last, value);
  return error == std::errc{} && end == last ? std::optional(value) : std::nullopt;
}

bool matches(const std::string& glob, const std::string& text) {
  // Fast path: most globs start with a literal prefix, and most texts do not match it.
  const std::size_t plain = std::strcspn(glob.c_str(), "*?[\\");
  if (text.compare(0, plain, glob, 0, plain) != 0) return false;
  return glob == text || fnmatch(glob.c_str(), text.c_str(), 0) == 0;
}

bool matches_any(const Strings& globs, const std::string& text) {
  return std::ranges::any_of(globs, [&](const std::string& glob) { return matches(glob, text); });
}

bool matches_member(const std::string& glob, const std::string& member) {
  return matches(glob, member) || matches(glob, base_name(member));
}

bool matches_path(const std::string& glob, const std::string& path) {
  const std::string whole = glob.ends_with('/') ? glob + "*" : glob;
  if (!has(glob, "/")) return matches(whole, base_name(path));
  return matches(whole, path) || matches("*/" + whole, path);
}

bool is_glob(std::string_view text) { return text.find_first_of("*?[") != std::string_view::npos; }

Strings near_misses(std::string_view typed, const Strings& candidates) {
  std::vector<std::pair<std::size_t, std::string>> ranked;
  for (const std::string& candidate : candidates) {
    const std::size_t distance = edit_distance(typed, candidate);
    if (distance <= std::max<std::size_t>(2, typed.size() / 5) || (typed.size() > 3 && has(candidate, typed))) {
      ranked.emplace_back(distance, candidate);
    }
  }
  std::ranges::sort(ranked);
  Strings best;
  for (const auto& [distance, candidate] : ranked) {
    if (best.size() < 3) add_once(best, candidate);
  }
  return best;
}

std::string format_list(const Strings& items, std::size_t max_shown) {
  Strings shown;
  for (std::size_t i = 0; i < std::min(max_shown, items.size()); ++i) shown.push_back("`" + items[i] + "`");
  return join(shown, ", ") + (items.size() > max_shown ? fmt::format(" and {} more", items.size() - max_shown) : "");
}

std::string pluralize(std::size_t count, std::string_view one, std::string_view many) {
  if (count == 1) return fmt::format("1 {}", one);
  return many.empty() ? fmt::format("{} {}s", count, one) : fmt::format("{} {}", count, many);
}

std::string format_size(std::uint64_t bytes) {
  const auto value = static_cast<double>(bytes);
  if (bytes >= kGiB) return fmt::format("{:.2f} GiB", value / kGiB);
  if (bytes >= kMiB) return fmt::format("{:.1f} MiB", value / kMiB);
  return bytes >= kKiB ? fmt::format("{:.1f} KiB", value / kKiB) : fmt::format("{} B", bytes);
}

std::uint64_t parse_size(std::string_view text) {
  const std::string number(text.substr(0, text.find_first_not_of("0123456789.")));
  const std::string unit = lower(trim(text.substr(number.size())));
  char* end = nullptr;
  double value = std::strtod(number.c_str(), &end);
  const std::size_t power = unit.empty() ? 0 : std::string_view("bkmgt").find(unit[0]);
  const std::string suffix = unit.empty() ? "" : unit.substr(1);
  const bool known = power <= 4 && (suffix.empty() || (power > 0 && (suffix == "b" || suffix == "ib")));
  for (std::size_t i = 0; known && i < power; ++i) value *= suffix == "b" ? 1000 : 1024;
  if (number.empty() || *end != '\0' || !known || value > 1e18) {
    throw usage_error("invalid size `{}`", text)
        .with_hint("use a size such as `300MiB` or `1.5GB`, or a number of bytes");
  }
  return static_cast<std::uint64_t>(value);
}

std::string shell_word(const std::string& text) {
  const auto plain = [](char c) {
    return std::isalnum(static_cast<unsigned char>(c)) != 0 || has("._-+/:=,@", {&c, 1});
  };
  return !text.empty() && std::ranges::all_of(text, plain) ? text : "'" + replace_all(text, "'", R"('\'')") + "'";
}

std::string printable(std::string_view text) {
  std::string result;
  while (!text.empty()) {
    const std::size_t length = printable_length(text);
    if (length == 0) result += fmt::format("\\x{:02x}", static_cast<std::uint8_t>(text[0]));
    result += text.substr(0, length);
    text.remove_prefix(std::max<std::size_t>(length, 1));
  }
  return result;
}

std::string escape_ci_commands(std::string line, std::string_view hash) {
  for (const std::string_view command : {"#[", "#vso[", "#teamcity["})
    line = replace_all(line, fmt::format("#{}", command), fmt::format("{}{}", hash, command));
  // CI runners skip leading white space, including non-ASCII spaces.
  const auto start = std::ranges::find_if(line, [](char letter) { return letter > ' ' && letter < 0x7F; });
  if (std::string_view(start, line.end()).starts_with("::")) line.replace(start, start + 1, "\\x3a");
  return line;
}

LibraryName::LibraryName(std::string_view path) {
  const std::string_view name = path.substr(path.rfind('/') + 1);
  const std::size_t suffix = find_library_suffix(name);
  stem = name.substr(0, suffix);
  if (suffix != std::string_view::npos && name.substr(suffix).starts_with(".so.")) version = name.substr(suffix + 4);
}

bool is_library_name(std::string_view path) {
  return find_library_suffix(path.substr(path.rfind('/') + 1)) != std::string_view::npos;
}

std::string base_name(std::string_view path) { return std::string(path.substr(path.rfind('/') + 1)); }

std::string with_base_name(std::string_view path, std::string_view name) {
  return std::string(path.substr(0, path.size() - base_name(path).size())).append(name);
}

std::string directory_of(std::string_view path) {
  const std::size_t slash = path.rfind('/');
  return slash == std::string_view::npos ? "" : std::string(path.substr(0, std::max<std::size_t>(slash, 1)));
}

std::string join_path(std::string_view directory, std::string_view path) {
  std::string joined = (std::filesystem::path(directory) / path).lexically_normal().string();
  if (joined.size() > 1 && joined.ends_with('/')) joined.pop_back();
  return joined;
}

std::string relative_path(std::string_view from_directory, std::string_view to) {
  return std::filesystem::path(to).lexically_relative(from_directory).string();
}

}  // namespace wheelfix
