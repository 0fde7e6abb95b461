#include "wheelfix/wheel/names.hpp"

#include <cctype>
#include <set>

namespace wheelfix::wheel {
namespace {

bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }

/// Runs of digits and of letters, in one spelling, with the zeros that end the release number dropped.
Strings version_parts(std::string_view version) {
  Strings parts;
  char previous = '.';
  for (const char letter : lower(version.substr(version.starts_with('v') ? 1 : 0))) {
    const bool kept = std::isalnum(static_cast<unsigned char>(letter)) != 0;
    if (kept && (std::isalnum(static_cast<unsigned char>(previous)) == 0 || is_digit(letter) != is_digit(previous)))
      parts.emplace_back();
    if (kept) parts.back() += letter;
    previous = letter;
  }
  for (std::string& part : parts) {
    if (const auto number = parse_number(part)) part = std::to_string(*number);
    if (part == "alpha" || part == "beta") part.resize(1);
    if (part == "c" || part == "pre" || part == "preview") part = "rc";
  }
  auto end = std::ranges::find_if(parts, [](const std::string& part) { return !is_digit(part[0]); });
  while (end != parts.begin() && *std::prev(end) == "0") end = parts.erase(std::prev(end));
  return parts;
}

}  // namespace

std::string normalise(std::string_view name) { return join(words(lower(name), "-_."), "-"); }

bool same_version(std::string_view a, std::string_view b) { return version_parts(a) == version_parts(b); }

std::optional<FileName> FileName::parse(std::string_view text) {
  if (!text.ends_with(".whl")) return std::nullopt;
  Strings fields = split(text.substr(0, text.size() - 4), "-");
  if (fields.size() < 5 || contains(fields, "")) return std::nullopt;
  FileName file{fields[0], fields[1]};
  if (fields.size() > 5 && is_digit(fields[2][0])) {
    file.build = fields[2];
    fields.erase(fields.begin() + 2);
  }
  if (fields.size() > 6) return std::nullopt;
  file.pythons = words(fields[2], ".");
  file.abis = words(fields[3], ".");
  file.platforms = words(fields[4], ".");
  if (fields.size() == 6) file.variant = fields[5];
  return file;
}

std::string FileName::spelled() const {
  Strings fields{name, version, build, join(pythons, "."), join(abis, "."), join(platforms, "."), variant};
  std::erase(fields, "");
  return join(fields, "-") + ".whl";
}

Strings FileName::tags() const {
  std::set<std::string> triples;
  for (const std::string& python : pythons) {
    for (const std::string& abi : abis) {
      for (const std::string& platform : platforms) triples.insert(join({python, abi, platform}, "-"));
    }
  }
  return {triples.begin(), triples.end()};
}

}  // namespace wheelfix::wheel
