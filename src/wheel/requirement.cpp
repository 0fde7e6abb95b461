#include "wheelfix/wheel/requirement.hpp"

#include <fmt/format.h>

#include "wheelfix/wheel/cursor.hpp"
#include "wheelfix/wheel/names.hpp"
#include "wheelfix/wheel/version.hpp"

namespace wheelfix::wheel {
namespace {

constexpr int kMaxDepth = 100;

bool is_version_variable(const std::string& name) {
  return contains(Strings{"python_version", "python_full_version", "implementation_version", "platform_release"}, name);
}

bool is_variable(const std::string& word) {
  static const Strings kStringVariables{"os_name",
                                        "os.name",
                                        "sys_platform",
                                        "sys.platform",
                                        "platform_system",
                                        "platform_version",
                                        "platform.version",
                                        "platform_machine",
                                        "platform.machine",
                                        "platform_python_implementation",
                                        "platform.python_implementation",
                                        "python_implementation",
                                        "implementation_name",
                                        "extra"};
  return contains(kStringVariables, word) || is_version_variable(word);
}

/// One side of a marker comparison: a variable or a string literal.
struct Operand {
  std::string variable;
  std::optional<std::string> value;
};

/// A three-valued result, ordered so that `and` is the minimum and `or` is the maximum.
enum class Truth : std::uint8_t { no, unknown, yes };

Truth truth_of(bool holds) { return holds ? Truth::yes : Truth::no; }

/// Evaluates `variable op text` for Python 3.`minor`, whose micro version is unknown.
Truth compare_python(const std::string& variable, const std::string& op, const std::string& text, unsigned minor) {
  const std::string specifier = op + text;
  if (!parse_specifier(specifier)) return Truth::unknown;
  if (variable == "python_version") return truth_of(satisfies_specifier(specifier, {.release = {3, minor}}));
  if (!is_satisfiable(fmt::format("{},==3.{}.*", specifier, minor))) return Truth::no;
  const bool holds_for_all = op != "!=" && satisfies_specifier(specifier, {.release = {3, minor, 0}}) &&
                             satisfies_specifier(specifier, {.release = {3, minor, 99}});
  return holds_for_all ? Truth::yes : Truth::unknown;
}

/// Returns the equivalent operator for swapped operands.
std::string mirrored(std::string op) {
  if (op.starts_with('<') || op.starts_with('>')) op[0] = op[0] == '<' ? '>' : '<';
  return op;
}

/// Parses and evaluates a marker in one pass. After a syntax error, the computed values are meaningless.
class Evaluator {
 public:
  Evaluator(std::string_view marker, const MarkerEnvironment& environment)
      : cursor_(marker), environment_(environment) {}

  std::optional<MarkerResult> run() {
    const Truth truth = alternatives(0);
    result_.may_hold = truth != Truth::no;
    result_.must_hold = truth == Truth::yes;
    cursor_.skip_space();
    if (failed_ || !cursor_.at_end()) return std::nullopt;
    return result_;
  }

 private:
  Truth alternatives(int depth) {
    Truth any = conditions(depth);
    while (take_word("or")) any = std::max(conditions(depth), any);
    return any;
  }

  Truth conditions(int depth) {
    Truth all = condition(depth);
    while (take_word("and")) all = std::min(condition(depth), all);
    return all;
  }

  Truth condition(int depth) {
    cursor_.skip_space();
    if (depth >= kMaxDepth || !cursor_.take("(")) return comparison();
    const Truth holds = alternatives(depth + 1);
    cursor_.skip_space();
    require(cursor_.take(")"));
    return holds;
  }

  Truth comparison() {
    Operand left = operand();
    const std::string op = relation();
    Operand right = operand();
    require(!left.variable.empty() || !right.variable.empty());
    const Operand& variable = left.variable.empty() ? right : left;
    Operand& other = left.variable.empty() ? left : right;
    if (op == "~=" || op == "===") {
      require(is_version_variable(variable.variable));
      if (right.variable.empty()) require(parse_specifier(op + right.value.value_or("")).has_value());
    }
    if (variable.variable == "extra" && other.variable.empty()) {
      other.value = normalise(other.value.value_or(""));
      if (op == "==" && other.value != "") add_once(result_.extras, other.value.value_or(""));
    }
    const bool is_python_version = variable.variable == "python_version" || variable.variable == "python_full_version";
    if (is_python_version && environment_.python && other.variable.empty()) {
      return compare_python(variable.variable, left.variable.empty() ? mirrored(op) : op, other.value.value_or(""),
                            *environment_.python);
    }
    if (!left.value || !right.value) return Truth::unknown;
    if (op == "==" || op == "!=") return truth_of((left.value == right.value) == (op == "=="));
    if (op == "in" || op == "not in") return truth_of(has(*right.value, *left.value) == (op == "in"));
    return Truth::unknown;
  }

  Operand operand() {
    cursor_.skip_space();
    if (const std::string_view quote = cursor_.take_any({"'", "\""}); !quote.empty()) {
      const std::string text(cursor_.take_until(quote));
      require(cursor_.take(quote) && !has(text, "\\"));
      return {"", text};
    }
    const std::string word(cursor_.take_while(kNameLetters));
    require(is_variable(word));
    const std::string name = replace_all(word, ".", "_");
    return {name, value_of(name)};
  }

  std::string relation() {
    if (take_word("in")) return "in";
    if (take_word("not")) {
      require(take_word("in"));
      return "not in";
    }
    cursor_.skip_space();
    const std::string_view sign = cursor_.take_any({"===", "==", "!=", "~=", "<=", ">=", "<", ">"});
    require(!sign.empty());
    return std::string(sign);
  }

  [[nodiscard]] std::optional<std::string> value_of(const std::string& variable) const {
    if (variable == "extra") return environment_.extra;
    if (variable == "platform_machine") return environment_.architecture;
    if (variable == "sys_platform") return "linux";
    if (variable == "platform_system") return "Linux";
    if (variable == "os_name") return "posix";
    return std::nullopt;
  }

  bool take_word(std::string_view word) {
    Cursor ahead = cursor_;
    ahead.skip_space();
    if (ahead.take_while(kNameLetters) != word) return false;
    cursor_ = ahead;
    return true;
  }

  void require(bool is_valid) { failed_ = failed_ || !is_valid; }

  Cursor cursor_;
  const MarkerEnvironment& environment_;
  MarkerResult result_;
  bool failed_ = false;
};

}  // namespace

std::optional<MarkerResult> evaluate_marker(std::string_view marker, const MarkerEnvironment& environment) {
  return Evaluator(marker, environment).run();
}

namespace {

/// This and the next function each parse an optional part of a requirement, and return false if it is invalid.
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
  requirement.versions = join(split_nonempty(specifier, " \t"), "");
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

bool Requirement::applies(const std::string& architecture, const std::string& extra) const {
  return evaluate_marker(marker, {architecture, extra}).value_or(MarkerResult{}).may_hold;
}

Strings Requirement::for_extras() const { return evaluate_marker(marker, {}).value_or(MarkerResult{}).extras; }

std::string Requirement::spelled() const {
  std::string text = name;
  if (!extras.empty()) text += "[" + join(extras, ",") + "]";
  text += url.empty() ? versions : " @ " + url + " ";
  return marker.empty() ? text : text + "; " + marker;
}

std::string required_name(std::string_view text) { return normalise(Cursor(trim(text)).take_while(kNameLetters)); }

}  // namespace wheelfix::wheel
