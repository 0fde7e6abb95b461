#include "wheelfix/wheel/names.hpp"

#include <cctype>
#include <set>

#include "wheelfix/wheel/cursor.hpp"

namespace wheelfix::wheel {
namespace {

bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }

}  // namespace

std::string normalise(std::string_view name) { return join(split_nonempty(lower(name), "-_."), "-"); }

bool is_valid_name(std::string_view name) {
  const auto is_alphanumeric = [](char letter) { return std::isalnum(static_cast<unsigned char>(letter)) != 0; };
  return !name.empty() && name.find_first_not_of(kNameLetters) == std::string_view::npos &&
         is_alphanumeric(name.front()) && is_alphanumeric(name.back());
}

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
  file.pythons = split_nonempty(fields[2], ".");
  file.abis = split_nonempty(fields[3], ".");
  file.platforms = split_nonempty(fields[4], ".");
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
