#include "wheelfix/wheel/requirement.hpp"

#include "wheelfix/wheel/cursor.hpp"
#include "wheelfix/wheel/marker.hpp"
#include "wheelfix/wheel/names.hpp"

namespace wheelfix::wheel {
namespace {

/// Each of these returns whether its part, which may be absent, is sound.
bool take_extras(Cursor& cursor, Requirement& requirement) {
  if (!cursor.take("[")) return true;
  for (const std::string& extra : split(trim(cursor.take_until("]")), ",")) {
    if (!is_valid_name(trim(extra))) return false;
    requirement.extras.push_back(normalise(trim(extra)));
  }
  return cursor.take("]");
}

bool take_versions_or_url(Cursor& cursor, Requirement& requirement) {
  if (cursor.take("@")) {
    cursor.skip_space();
    requirement.url = cursor.take_until(" \t");
    return !requirement.url.empty();
  }
  const bool bracketed = cursor.take("(");
  const std::string_view specifier = cursor.take_until(";)");
  requirement.versions = join(words(specifier, " \t"), "");
  return parse_specifier(specifier) && (!bracketed || cursor.take(")"));
}

}  // namespace

std::optional<Requirement> Requirement::parse(std::string_view text) {
  if (text.find_first_of("\r\n") != std::string_view::npos) return std::nullopt;
  Cursor cursor(trim(text));
  const std::string_view name = cursor.take_while(kNameLetters);
  Requirement requirement{normalise(name)};
  cursor.skip_space();
  if (!is_valid_name(name) || !take_extras(cursor, requirement)) return std::nullopt;
  cursor.skip_space();
  if (!take_versions_or_url(cursor, requirement)) return std::nullopt;
  cursor.skip_space();
  if (cursor.at_end()) return requirement;
  if (!cursor.take(";") || !evaluate_marker(cursor.rest(), {})) return std::nullopt;
  requirement.marker = trim(cursor.rest());
  return requirement;
}

bool Requirement::applies(const std::string& machine, const std::string& extra) const {
  return evaluate_marker(marker, {machine, extra}).value_or(MarkerResult{}).may_hold;
}

Strings Requirement::for_extras() const { return evaluate_marker(marker, {}).value_or(MarkerResult{}).extras; }

std::string required_name(std::string_view text) { return normalise(Cursor(trim(text)).take_while(kNameLetters)); }

}  // namespace wheelfix::wheel
