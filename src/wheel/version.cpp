#include "wheelfix/wheel/version.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <limits>
#include <tuple>

#include "wheelfix/wheel/cursor.hpp"

namespace wheelfix::wheel {
namespace {

constexpr std::uint64_t kMaxNumber = std::numeric_limits<std::uint64_t>::max();

std::optional<std::uint64_t> take_number(Cursor& cursor) {
  const std::string_view digits = cursor.take_while(kDigits);
  if (digits.empty()) return std::nullopt;
  return parse_number(digits).value_or(kMaxNumber);
}

/// Consumes `separator` followed by a number. Consumes nothing unless both are present.
std::optional<std::uint64_t> take_number_after(Cursor& cursor, std::string_view separator) {
  Cursor ahead = cursor;
  const std::optional<std::uint64_t> number = ahead.take(separator) ? take_number(ahead) : std::nullopt;
  if (number) cursor = ahead;
  return number;
}

/// Consumes a segment such as `.post1`, `-rc.2` or `dev`, and returns its word and number.
std::optional<std::pair<std::string, std::uint64_t>> take_part(Cursor& cursor,
                                                               std::initializer_list<std::string_view> words) {
  Cursor ahead = cursor;
  ahead.take_any({"-", "_", "."});
  const std::string_view word = ahead.take_any(words);
  if (word.empty()) return std::nullopt;
  ahead.take_any({"-", "_", "."});
  const std::uint64_t number = take_number(ahead).value_or(0);
  cursor = ahead;
  return std::pair(std::string(word), number);
}

/// Returns the sort key among versions with the same release segment. `1.0.dev0` sorts before every pre-release of 1.0,
/// and `1.0` after them.
auto order_within_release(const Version& version) {
  std::pair<std::string, std::uint64_t> phase = version.pre.value_or(std::pair("z", 0));
  if (version.dev && !version.pre && !version.post) phase.first = "";
  return std::tuple(phase, version.post, !version.dev, version.dev);
}

/// Returns the sort key of the local version. Numeric parts sort after alphabetic ones.
std::vector<std::pair<std::optional<std::uint64_t>, std::string>> order_of_local(const Version& version) {
  std::vector<std::pair<std::optional<std::uint64_t>, std::string>> parts;
  for (const std::string& part : version.local) parts.emplace_back(parse_number(part), part);
  return parts;
}

Version without_local(Version version) {
  version.local.clear();
  return version;
}

bool has_release_prefix(const Version& candidate, const Version& prefix, std::size_t numbers) {
  for (std::size_t i = 0; i < numbers; ++i) {
    if (candidate.number(i) != prefix.number(i)) return false;
  }
  return candidate.epoch == prefix.epoch;
}

std::optional<Clause> parse_clause(std::string_view text) {
  Cursor cursor(trim(text));
  Clause clause{std::string(cursor.take_any({"===", "==", "!=", "~=", "<=", ">=", "<", ">"})),
                std::string(trim(cursor.rest()))};
  if (clause.relation.empty() || clause.text.empty() || clause.text.find_first_of(" \t") != std::string::npos)
    return std::nullopt;
  if (clause.relation == "===") return clause;
  clause.wildcard = clause.text.ends_with(".*");
  const std::optional<Version> version =
      Version::parse(clause.text.substr(0, clause.text.size() - (clause.wildcard ? 2 : 0)));
  if (!version) return std::nullopt;
  const bool exact = clause.relation == "==" || clause.relation == "!=";
  const bool plain = !version->pre && !version->post && !version->dev && version->local.empty();
  if (clause.wildcard && !(exact && plain)) return std::nullopt;
  if (!version->local.empty() && !exact) return std::nullopt;
  if (clause.relation == "~=" && version->release.size() < 2) return std::nullopt;
  clause.version = *version;
  return clause;
}

}  // namespace

std::optional<Version> Version::parse(std::string_view text) {
  const std::string lowered = lower(trim(text));
  Cursor cursor(lowered);
  Version version;
  cursor.take("v");
  std::optional<std::uint64_t> number = take_number(cursor);
  if (number && cursor.take("!")) {
    version.epoch = *number;
    number = take_number(cursor);
  }
  for (; number; number = take_number_after(cursor, ".")) version.release.push_back(*number);
  if (version.release.empty()) return std::nullopt;

  version.pre = take_part(cursor, {"alpha", "beta", "preview", "pre", "rc", "a", "b", "c"});
  if (version.pre) {
    std::string& word = version.pre->first;
    word = word[0] == 'a' || word[0] == 'b' ? word.substr(0, 1) : "rc";
  }
  version.post = take_number_after(cursor, "-");
  if (const auto post = version.post ? std::nullopt : take_part(cursor, {"post", "rev", "r"}))
    version.post = post->second;
  if (const auto dev = take_part(cursor, {"dev"})) version.dev = dev->second;
  if (cursor.take("+")) {
    version.local = split(cursor.take_while(kNameLetters), "-_.");
    if (version.local.empty() || contains(version.local, "")) return std::nullopt;
    for (std::string& part : version.local) {
      if (const auto value = parse_number(part)) part = std::to_string(*value);
    }
  }
  if (!cursor.at_end()) return std::nullopt;
  return version;
}

std::string Version::spelled() const {
  std::string text = epoch == 0 ? "" : fmt::format("{}!", epoch);
  text += fmt::format("{}", fmt::join(release, "."));
  if (pre) text += fmt::format("{}{}", pre->first, pre->second);
  if (post) text += fmt::format(".post{}", *post);
  if (dev) text += fmt::format(".dev{}", *dev);
  if (!local.empty()) text += "+" + join(local, ".");
  return text;
}

std::weak_ordering Version::operator<=>(const Version& other) const {
  if (epoch != other.epoch) return epoch <=> other.epoch;
  for (std::size_t i = 0; i < std::max(release.size(), other.release.size()); ++i) {
    if (number(i) != other.number(i)) return number(i) <=> other.number(i);
  }
  return std::tuple(order_within_release(*this), order_of_local(*this)) <=>
         std::tuple(order_within_release(other), order_of_local(other));
}

bool Clause::satisfies_specifier(const Version& candidate) const {
  const Version published = without_local(candidate);
  if (relation == "===") return candidate.spelled() == lower(text);
  if (relation == "==" || relation == "!=") {
    const bool equal = wildcard ? has_release_prefix(candidate, version, version.release.size())
                                : (version.local.empty() ? published : candidate) == version;
    return equal == (relation == "==");
  }
  if (relation == "~=")
    return published >= version && has_release_prefix(candidate, version, version.release.size() - 1);
  if (relation == "<=") return published <= version;
  if (relation == ">=") return published >= version;
  if (relation == "<") {
    // `<2` excludes the pre-releases of 2, of which the earliest is 2.dev0.
    Version bound = version;
    if (!bound.is_prerelease()) bound.dev = 0;
    return published < bound;
  }
  // `>2` excludes the post-releases of 2.
  Version base = published;
  if (base.post && !version.post) base.post = base.dev = std::nullopt;
  return published > version && base != version;
}

std::optional<std::vector<Clause>> parse_specifier(std::string_view text) {
  Strings parts = split(trim(text), ",");
  if (parts.size() > 1 && parts.back().empty()) parts.pop_back();
  std::vector<Clause> clauses;
  for (const std::string& part : parts) {
    const std::optional<Clause> clause = parse_clause(part);
    if (!clause) return std::nullopt;
    clauses.push_back(*clause);
  }
  return clauses;
}

bool satisfies_specifier(std::string_view specifier, const Version& version) {
  const auto clauses = parse_specifier(specifier);
  return clauses &&
         std::ranges::all_of(*clauses, [&](const Clause& clause) { return clause.satisfies_specifier(version); });
}

bool is_satisfiable(std::string_view specifier) {
  const std::optional<std::vector<Clause>> clauses = parse_specifier(specifier);
  if (!clauses) return false;
  // If any version satisfies the clauses, so does the lowest possible version, or one at or just above a clause's
  // bound.
  std::vector<Version> samples{{.release = {0}, .dev = 0}};
  for (const Clause& clause : *clauses) {
    const Version bound = Version::parse(clause.text).value_or(clause.version);
    if (bound.release.empty()) return true;  // `===` with an arbitrary string
    Version longer{bound.epoch, bound.release};
    extend(longer.release, {0, 0, 0, 1});
    Version next_release{bound.epoch, bound.release};
    ++next_release.release.back();
    Version next_part = without_local(bound);
    if (next_part.dev) {
      ++*next_part.dev;
    } else if (next_part.post) {
      ++*next_part.post;
    } else if (next_part.pre) {
      ++next_part.pre->second;
    }
    extend(samples,
           {bound, longer, next_release, next_part, {.epoch = bound.epoch, .release = bound.release, .dev = 0}});
  }
  return std::ranges::any_of(samples, [&](const Version& sample) {
    return std::ranges::all_of(*clauses, [&](const Clause& clause) { return clause.satisfies_specifier(sample); });
  });
}

bool same_version(std::string_view a, std::string_view b) {
  const std::optional<Version> parsed = Version::parse(a);
  return parsed ? parsed == Version::parse(b) : a == b;
}

bool allows_major(std::string_view specifier, std::uint64_t major) {
  const auto allows = [major](const Clause& clause) {
    const Version bound = Version::parse(clause.text).value_or(clause.version);
    if (clause.relation == "<") return Version{0, {major}} < bound;
    if (clause.relation == "<=") return major <= bound.number(0);
    if (clause.relation.starts_with('>')) return major >= bound.number(0);
    return clause.relation == "!=" || major == bound.number(0);
  };
  return std::ranges::all_of(parse_specifier(specifier).value_or(std::vector<Clause>{}), allows);
}

std::string compatible_range(std::string_view version, bool minor_breaks) {
  const std::optional<Version> built = Version::parse(version);
  if (!built) return "";
  Version first{built->epoch, {built->number(0), built->number(1)}};
  if (*built < first) first.dev = 0;  // otherwise the range would exclude this pre-release
  Version next{built->epoch, {built->number(0) + 1}};
  if (minor_breaks || built->number(0) == 0) next.release = {built->number(0), built->number(1) + 1};
  return fmt::format(">={},<{}", first.spelled(), next.spelled());
}

}  // namespace wheelfix::wheel
