#include "wheelfix/wheel/marker.hpp"

#include "wheelfix/wheel/cursor.hpp"
#include "wheelfix/wheel/names.hpp"
#include "wheelfix/wheel/version.hpp"

namespace wheelfix::wheel {
namespace {

constexpr int kDeepest = 100;

bool is_version_variable(const std::string& name) {
  return contains(Strings{"python_version", "python_full_version", "implementation_version", "platform_release"}, name);
}

bool is_variable(const std::string& word) {
  static const Strings kTexts{"os_name",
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
  return contains(kTexts, word) || is_version_variable(word);
}

/// A variable or a string.
struct Operand {
  std::string variable;
  std::optional<std::string> value;
};

/// Parses and evaluates in one pass. After a fault the values mean nothing.
class Evaluator {
 public:
  Evaluator(std::string_view marker, const MarkerEnvironment& machine) : cursor_(marker), machine_(machine) {}

  std::optional<MarkerResult> run() {
    result_.may_hold = alternatives(0);
    cursor_.skip_space();
    if (faulty_ || !cursor_.at_end()) return std::nullopt;
    return result_;
  }

 private:
  bool alternatives(int depth) {
    bool any = conditions(depth);
    while (take_word("or")) any = conditions(depth) || any;
    return any;
  }

  bool conditions(int depth) {
    bool all = condition(depth);
    while (take_word("and")) all = condition(depth) && all;
    return all;
  }

  bool condition(int depth) {
    cursor_.skip_space();
    if (depth >= kDeepest || !cursor_.take("(")) return comparison();
    const bool holds = alternatives(depth + 1);
    cursor_.skip_space();
    require(cursor_.take(")"));
    return holds;
  }

  bool comparison() {
    Operand left = operand();
    const std::string how = relation();
    Operand right = operand();
    require(!left.variable.empty() || !right.variable.empty());
    const Operand& variable = left.variable.empty() ? right : left;
    Operand& other = left.variable.empty() ? left : right;
    if (how == "~=" || how == "===") {
      require(is_version_variable(variable.variable));
      if (right.variable.empty()) require(parse_specifier(how + right.value.value_or("")).has_value());
    }
    if (variable.variable == "extra" && other.variable.empty()) {
      other.value = normalise(other.value.value_or(""));
      if (how == "==" && other.value != "") add_once(result_.extras, other.value.value_or(""));
    }
    if (!left.value || !right.value) return true;
    if (how == "==" || how == "!=") return (left.value == right.value) == (how == "==");
    if (how == "in" || how == "not in") return has(*right.value, *left.value) == (how == "in");
    return true;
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
    if (variable == "extra") return machine_.extra;
    if (variable == "platform_machine") return machine_.architecture;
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

  void require(bool sound) { faulty_ = faulty_ || !sound; }

  Cursor cursor_;
  const MarkerEnvironment& machine_;
  MarkerResult result_;
  bool faulty_ = false;
};

}  // namespace

std::optional<MarkerResult> evaluate_marker(std::string_view marker, const MarkerEnvironment& machine) {
  return Evaluator(marker, machine).run();
}

}  // namespace wheelfix::wheel
