#include "wheelfix/wheel/requirement.hpp"

#include <fmt/format.h>
#include <map>
#include <utility>

#include "wheelfix/wheel/names.hpp"

namespace wheelfix::wheel {
namespace {

constexpr std::string_view kNameLetters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-";

Strings tokenise(std::string_view marker) {
  Strings tokens;
  for (marker = trim(marker); !marker.empty(); marker = trim(marker.substr(tokens.back().size()))) {
    std::size_t end = 1;
    if (marker[0] == '"' || marker[0] == '\'') {
      end = std::min(marker.find(marker[0], 1), marker.size() - 1) + 1;
    } else if (marker[0] != '(' && marker[0] != ')') {
      end = std::max<std::size_t>(
          1, marker.find_first_not_of(has(kNameLetters, marker.substr(0, 1)) ? kNameLetters : "<>=!~"));
    }
    tokens.emplace_back(marker.substr(0, end));
  }
  return tokens;
}

/// A comparison that we cannot decide counts as true.
bool compare(const Strings& tokens, const std::string& machine) {
  if (tokens.size() < 3) return true;
  const std::map<std::string, std::string> known{{"extra", ""},
                                                 {"sys_platform", "linux"},
                                                 {"platform_system", "Linux"},
                                                 {"os_name", "posix"},
                                                 {"platform_machine", machine}};
  const auto value = [&](const std::string& token) -> std::optional<std::string> {
    if (token[0] == '"' || token[0] == '\'') return token.substr(1, token.size() - 2);
    return known.contains(token) ? std::optional(known.at(token)) : std::nullopt;
  };
  const auto left = value(tokens.front());
  const auto right = value(tokens.back());
  if (!left || !right) return true;
  if (tokens[1] == "==" || tokens[1] == "!=") return (*left == *right) == (tokens[1] == "==");
  return (tokens[1] != "in" && tokens[1] != "not") || has(*right, *left) == (tokens[1] == "in");
}

std::pair<std::uint64_t, std::uint64_t> first_numbers(std::string_view version) {
  Strings parts = split(version.substr(0, version.find_first_not_of("0123456789.")), ".");
  parts.resize(2);
  return {parse_number(parts[0]).value_or(0), parse_number(parts[1]).value_or(0)};
}

}  // namespace

std::optional<Requirement> Requirement::parse(std::string_view text) {
  const std::size_t semicolon = text.find(';');
  std::string_view rest = trim(text.substr(0, semicolon));
  const std::string_view name = rest.substr(0, rest.find_first_not_of(kNameLetters));
  Requirement requirement{normalise(name)};
  if (semicolon != std::string_view::npos) requirement.marker = trim(text.substr(semicolon + 1));
  rest = trim(rest.substr(name.size()));
  if (const std::size_t close = rest.find(']'); rest.starts_with('[') && close != std::string_view::npos) {
    for (const std::string& extra : words(rest.substr(1, close - 1), ", "))
      requirement.extras.push_back(normalise(extra));
    rest = trim(rest.substr(close + 1));
  }
  if (requirement.name.empty() || (!rest.empty() && !has("<>=!~(@", rest.substr(0, 1)))) return std::nullopt;
  if (!rest.starts_with('@')) requirement.versions = join(words(rest, "() "), "");
  return requirement;
}

bool Requirement::applies(const std::string& machine) const {
  struct Group {
    bool any = false;  ///< of the alternatives that an `or` has closed
    bool all = true;   ///< of the terms since
  };
  std::vector<Group> groups(1);
  Strings comparison;
  for (const std::string& token : tokenise(marker + ")")) {
    if (token != "(" && token != ")" && token != "and" && token != "or") {
      comparison.push_back(token);
      continue;
    }
    Group& group = groups.back();
    group.all = compare(std::exchange(comparison, {}), machine) && group.all;
    const bool value = group.any || group.all;
    if (token == "or") group = {value, true};
    if (token == "(") groups.emplace_back();
    if (token != ")") continue;
    groups.pop_back();
    if (groups.empty()) return value;
    groups.back().all = groups.back().all && value;
  }
  return true;
}

bool admits_major(std::string_view versions, std::uint64_t major) {
  return std::ranges::all_of(words(versions, ", "), [major](std::string_view clause) {
    const std::string_view relation = clause.substr(0, clause.find_first_not_of("<>=!~"));
    const std::uint64_t first = first_numbers(clause.substr(relation.size())).first;
    const std::string_view release = clause.substr(0, clause.find_first_not_of("<0123456789."));
    const bool past_first = release.find_first_of("123456789", release.find('.')) != std::string_view::npos;
    if (relation == "<") return major < first || (major == first && past_first);
    if (relation == "<=") return major <= first;
    return relation.starts_with('>') ? major >= first : relation == "!=" || major == first;
  });
}

std::string compatible_range(std::string_view version, bool minor_breaks) {
  const auto [major, minor] = first_numbers(version);
  // A pre-release sorts before its release, and would be left out of its own range.
  const std::string release = lower(version.substr(0, version.find('+')));
  const bool early = has(release, "dev") || release.find_first_of("abc") != std::string::npos;
  const std::string next =
      minor_breaks || major == 0 ? fmt::format("{}.{}", major, minor + 1) : std::to_string(major + 1);
  return fmt::format(">={}.{}{},<{}", major, minor, early ? ".dev0" : "", next);
}

}  // namespace wheelfix::wheel
