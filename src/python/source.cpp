// A statement is "certain" (unconditional) if importing the file always runs it, and fails if the statement fails:
//
//     import a                      certain, also inside a `class` or a `with`
//     try: import b                 certain, since the handler raises
//     except ImportError: raise X
//     try: import c                 not certain, like anything in a function, a loop, or one branch of an `if`
//     except ImportError: pass
//     if TYPE_CHECKING: import d    no import at all
#include "wheelfix/python/source.hpp"

#include <map>
#include <set>
#include <utility>

#include "wheelfix/io/text.hpp"
#include "wheelfix/python/names.hpp"
#include "wheelfix/python/tokenizer.hpp"

namespace wheelfix::python {
namespace {

constexpr std::size_t kMaxNameLength = 200;
constexpr std::size_t kMaxBlockDepth = 100;  // CPython's own limit

/// An effect of a statement, as an index into the scanner's list of imports, literals or called names.
struct Effect {
  enum class Kind : std::uint8_t { import, opening, version, call, argument };
  Kind kind;
  std::size_t index;
};

/// The effects that occur unconditionally once a block is entered.
struct Block {
  std::vector<Effect> effects{};
  bool raises = false;
};

/// The calls that a function's body, or a file's top level, may make.
struct Activity {
  std::vector<std::size_t> calls{};      ///< indices of the called names
  std::vector<std::size_t> arguments{};  ///< indices of the string arguments that could name a file
};

enum class Truth : std::uint8_t { no, yes, unknown };

/// Evaluates the conditions that have the same value in every import on Linux. `condition` has no quotes, and has
/// spaces only between words.
Truth truth_of(const std::string& condition) {
  static const Strings kFalse{
      "TYPE_CHECKING", "*.TYPE_CHECKING",     "_TYPE_CHECKING",       "False",      "0", "__name__==__main__",
      "__*_SETUP__",   "sys.platform==win32", "sys.platform==darwin", "os.name==nt"};
  if (condition.find_first_of("( ") != std::string::npos && !condition.starts_with("not ")) return Truth::unknown;
  if (!condition.starts_with("not ")) return matches_any(kFalse, condition) ? Truth::no : Truth::unknown;
  return truth_of(condition.substr(4)) == Truth::no ? Truth::yes : Truth::unknown;
}

bool catches_failures(const std::string& exceptions) {
  return exceptions.empty() || has(exceptions, "ImportError") || has(exceptions, "NotFound") ||
         has(exceptions, "Exception") || has(exceptions, "OSError");
}

class Scanner {
 public:
  explicit Scanner(std::string_view text) : tokens_(text) {}

  Source run() && {
    Block top;
    Activity on_import;
    while (tokens_.current().kind != Token::Kind::end_of_file) add(top, block());
    for (const auto& [kind, index] : top.effects) {
      if (kind == Effect::Kind::import) source_.imports[index].is_certain = true;
      if (kind == Effect::Kind::opening) source_.literals[index].is_opened = true;
      if (kind == Effect::Kind::version) source_.metadata_lookups[index].is_certain = true;
      if (kind == Effect::Kind::call) on_import.calls.push_back(index);
      if (kind == Effect::Kind::argument) on_import.arguments.push_back(index);
    }
    mark_files_read(std::move(on_import));
    if (source_.opens_libraries && lists_files_) source_.loads_plugins = true;
    return std::move(source_);
  }

 private:
  static void add(Block& to, const Block& more) {
    extend(to.effects, more.effects);
    to.raises = to.raises || more.raises;
  }

  void mark_files_read(Activity on_import) {
    static const Strings kReaders{"open",        "read_text", "read_bytes",      "open_text",      "open_binary",
                                  "read_binary", "get_data",  "resource_string", "resource_stream"};
    bool reads_files = false;
    for (std::size_t i = 0; i < on_import.calls.size(); ++i) {
      const std::string_view name = called_[on_import.calls[i]];
      reads_files = reads_files || contains(kReaders, name);
      if (const auto function = functions_.extract(name)) {
        extend(on_import.calls, function.mapped().calls);
        extend(on_import.arguments, function.mapped().arguments);
      }
    }
    for (const std::size_t index : on_import.arguments) source_.literals[index].may_be_read = reads_files;
  }

  void record_activity(Effect::Kind kind, std::size_t index, Block& line) {
    if (function_ == nullptr) return line.effects.push_back({kind, index});
    (kind == Effect::Kind::call ? function_->calls : function_->arguments).push_back(index);
  }

  [[nodiscard]] bool has_line_at(std::size_t indent) const {
    return tokens_.current().kind != Token::Kind::end_of_file && tokens_.indent() >= indent;
  }

  /// Parses lines for as long as they are indented at least as far as the current one.
  Block block() {
    Block whole;
    for (const std::size_t indent = tokens_.indent(); has_line_at(indent);) add(whole, statement());
    return whole;
  }

  Block statement() {
    const std::size_t indent = tokens_.indent();
    if (tokens_.take("if")) return if_statement(indent);
    if (tokens_.take("try")) return try_statement(indent);
    const Token first = tokens_.current();
    if (first.is("class") || first.is("with")) {
      Block whole;
      const bool hides_failures = has(header(whole), "suppress");
      std::erase_if(whole.effects, [](const Effect& effect) { return effect.kind < Effect::Kind::call; });
      add(whole, body(indent));
      return hides_failures ? Block{} : whole;
    }
    if (tokens_.take("def")) {
      Activity* const outer = function_;
      if (outer == nullptr) function_ = &functions_[tokens_.current().text];
      header();
      body(indent);
      function_ = outer;
      return {};
    }
    if (first.is("async") || first.is("for") || first.is("while") || first.is("else")) {
      header();
      body(indent);
      return {};
    }
    Block line = simple_statements();
    // `match` and `case` are soft keywords, so such statements are recognised only by the block that follows.
    indented_block(indent);
    return line;
  }

  /// Consumes a compound statement's header up to the colon. Returns the start of its text, with spaces only between
  /// words.
  std::string header() {
    Block ignored;
    return header(ignored);
  }

  std::string header(Block& line) {
    std::string text;
    Token::Kind last = Token::Kind::symbol;
    std::size_t lambdas = 0;  // each has a colon of its own
    while (!tokens_.current().ends_line()) {
      if (tokens_.current().depth == 0 && tokens_.current().is("lambda")) ++lambdas;
      if (tokens_.current().depth == 0 && tokens_.current().is(":") && lambdas-- == 0) break;
      const Token token = scan_token(line);
      if (text.size() < kMaxNameLength && last != Token::Kind::symbol && token.kind != Token::Kind::symbol) text += ' ';
      if (text.size() < kMaxNameLength) text += token.text.substr(0, kMaxNameLength);
      last = token.kind;
    }
    tokens_.take(":");
    return text;
  }

  Block body(std::size_t indent) {
    if (!tokens_.current().ends_line()) return simple_statements();
    tokens_.take();
    return indented_block(indent);
  }

  Block indented_block(std::size_t indent) {
    if (!has_line_at(indent + 1) || nesting_ == kMaxBlockDepth) return {};
    ++nesting_;
    Block inner = block();
    --nesting_;
    return inner;
  }

  bool take_clause(std::size_t indent, std::string_view keyword) {
    return tokens_.indent() == indent && tokens_.take(keyword);
  }

  /// Returns the certain effects of two alternative branches: the imports that both have, or all effects of one branch
  /// if the other raises.
  [[nodiscard]] Block merge_branches(const Block& one, const Block& other) const {
    if (one.raises || other.raises) return one.raises ? other : one;
    const auto key = [&](const Effect& effect) {
      const Import& import = source_.imports[effect.index];
      return import.module + " " + join(import.names, " ");
    };
    std::set<std::string> in_other;
    for (const Effect& effect : other.effects) {
      if (effect.kind == Effect::Kind::import) in_other.insert(key(effect));
    }
    Block both;
    for (const Effect& effect : one.effects) {
      if (effect.kind == Effect::Kind::import && in_other.contains(key(effect))) both.effects.push_back(effect);
    }
    return both;
  }

  Block if_statement(std::size_t indent) {
    Block common{.raises = true};  // so that merging keeps all effects of the first branch
    for (bool is_first = true; is_first || take_clause(indent, "elif"); is_first = false) {
      const std::string condition = header();
      const Truth truth = truth_of(condition);
      const std::size_t imports_before = source_.imports.size();
      const Block branch = body(indent);
      if (truth == Truth::no && condition.ends_with("TYPE_CHECKING")) source_.imports.resize(imports_before);
      if (truth != Truth::no) common = merge_branches(common, branch);
      // The remaining clauses never run. They are parsed later as statements with no certain effects.
      if (truth == Truth::yes) return common;
    }
    if (!take_clause(indent, "else")) return {};
    header();
    return merge_branches(common, body(indent));
  }

  /// Parses a `try` statement. Its effects stay certain unless a handler catches the failure and does not raise.
  Block try_statement(std::size_t indent) {
    header();
    Block attempt = body(indent);
    bool hides_failures = false;
    while (take_clause(indent, "except")) {
      const bool catches = catches_failures(header());
      const bool raises = body(indent).raises;
      hides_failures = hides_failures || (catches && !raises);
    }
    for (const std::string_view keyword : {"else", "finally"}) {
      if (!take_clause(indent, keyword)) continue;
      header();
      add(attempt, body(indent));
    }
    return {hides_failures ? std::vector<Effect>{} : attempt.effects};
  }

  /// Parses the rest of the logical line.
  Block simple_statements() {
    Block line;
    const bool is_unhandled_clause = tokens_.current().is("elif") || tokens_.current().is("case");
    do {
      callee_ = {};
      const Token first = tokens_.current();
      line.raises = line.raises || first.is("raise");
      if (tokens_.take("import")) import_statement(line);
      if (first.is("from")) from_statement(line);
      if (first.kind == Token::Kind::string) {
        tokens_.take();
        if (!tokens_.current().ends_statement()) source_.literals.push_back({first.text});  // skips docstrings
      }
      while (!tokens_.current().ends_statement()) scan_token(line);
    } while (!tokens_.take().ends_line());
    return is_unhandled_clause ? Block{} : line;
  }

  /// Parses a dotted name and any `as` clause. Returns "" if the name is too long to belong to a file.
  std::string dotted_name() {
    std::string name;
    for (bool after_word = false;
         tokens_.current().is(".") ||
         (!after_word && tokens_.current().kind == Token::Kind::word && !tokens_.current().is("import"));) {
      after_word = !tokens_.current().is(".");
      name += tokens_.take().text;
    }
    if (tokens_.take("as") && !tokens_.current().ends_statement()) tokens_.take();
    return name.size() > kMaxNameLength ? "" : name;
  }

  void add_import(Import import, Block& line) {
    if (import.module.empty()) return;
    uses_metadata_ = uses_metadata_ || import.module.ends_with("metadata") || contains(import.names, "metadata");
    line.effects.push_back({Effect::Kind::import, source_.imports.size()});
    source_.imports.push_back(std::move(import));
  }

  void import_statement(Block& line) {
    do {
      add_import({dotted_name()}, line);
    } while (tokens_.take(","));
  }

  void from_statement(Block& line) {
    tokens_.take();
    Import import{dotted_name()};
    if (!tokens_.take("import")) return;
    tokens_.take("(");
    do {
      if (std::string name = dotted_name(); !name.empty()) import.names.push_back(std::move(name));
    } while (tokens_.take(","));
    source_.loads_globally = source_.loads_globally || contains(import.names, "RTLD_GLOBAL");
    add_import(std::move(import), line);
  }

  /// Consumes one token of an expression, and records its effects.
  Token scan_token(Block& line) {
    const Token token = tokens_.take();
    const bool after_bracket = std::exchange(after_bracket_, token.is("("));
    if (token.text == "RTLD_GLOBAL") source_.loads_globally = true;
    if (token.kind == Token::Kind::word) scan_word(token, line);
    if (token.kind == Token::Kind::string) {
      // ld.so searches for a bare name, so the library may be found outside the package.
      const bool is_bare_name = token.depth == callee_.depth + 1 && after_bracket && !has(token.text, "/");
      if (callee_.kind == Token::Kind::word && token.depth > callee_.depth && !is_bare_name)
        line.effects.push_back({Effect::Kind::opening, source_.literals.size()});
      if (token.depth > 0 && token.text.size() <= kMaxNameLength && has(token.text, "."))
        record_activity(Effect::Kind::argument, source_.literals.size(), line);
      source_.literals.push_back({token.text});
    }
    return token;
  }

  void scan_word(const Token& word, Block& line) {
    if (word.is("spec_from_file_location") || word.is("ExtensionFileLoader") || word.is("load_dynamic"))
      source_.imports_by_path = true;
    if (word.is("iter_modules") || word.is("walk_packages")) source_.lists_modules = true;
    if (word.is("metadata") || word.is("importlib_metadata")) uses_metadata_ = true;
    if (!tokens_.current().is("(")) return;
    record_activity(Effect::Kind::call, called_.size(), line);
    called_.push_back(word.text);
    if (word.is("attach_stub")) source_.reads_type_stub = true;
    if (word.is("CDLL") || word.is("PyDLL") || word.is("LoadLibrary") || word.is("load_library")) {
      callee_ = word;
      source_.opens_libraries = true;
    }
    if (word.is("setdlopenflags")) source_.sets_import_flags = true;
    if (word.is("realpath") || word.is("resolve")) source_.resolves_links = true;
    if (word.is("listdir") || word.is("scandir") || word.is("iterdir") || word.is("glob")) lists_files_ = true;
    if (word.text.starts_with("load") && has(lower(word.text), "plugins")) source_.loads_plugins = true;
    if (word.is("import_module") || word.is("__import__")) import_call();
    const bool reads_metadata =
        uses_metadata_ && (word.is("version") || word.is("distribution") || word.is("metadata"));
    if (reads_metadata || word.is("get_distribution")) metadata_call(line);
  }

  /// Parses a call such as `importlib.metadata.version("demo")`.
  void metadata_call(Block& line) {
    tokens_.take();
    const Token& argument = tokens_.current();
    if (argument.kind != Token::Kind::string && !argument.is("__name__") && !argument.is("__package__")) return;
    line.effects.push_back({Effect::Kind::version, source_.metadata_lookups.size()});
    source_.metadata_lookups.push_back({std::string(argument.text)});
  }

  /// Parses an `import_module` or `__import__` call. The enclosing expression may skip the call, so the import is never
  /// certain.
  void import_call() {
    tokens_.take();
    const Token argument = tokens_.current();
    if (argument.kind != Token::Kind::string || !argument.prefix.empty() || argument.text.size() > kMaxNameLength) {
      source_.computes_imports = true;
      return;
    }
    tokens_.take();
    source_.literals.push_back({argument.text});
    source_.imports.push_back({std::string(argument.text)});
    if (!tokens_.current().is(")") && !tokens_.current().is(",")) source_.computes_imports = true;
  }

  Tokenizer tokens_;
  Source source_;
  std::vector<std::string_view> called_;
  std::map<std::string_view, Activity> functions_;
  Activity* function_ = nullptr;  ///< the function whose body is being parsed
  std::size_t nesting_ = 0;
  Token callee_;  ///< the library-loading function, such as `CDLL`, if the current statement calls one
  bool after_bracket_ = false;
  bool uses_metadata_ = false;
  bool lists_files_ = false;
};

}  // namespace

std::string MetadataLookup::distribution(const std::string& path) const {
  if (argument == "__name__") return module_name_of(path);
  return argument == "__package__" ? absolute_name(".", path) : argument;
}

Source scan_source(std::string_view text) { return Scanner(text).run(); }

namespace {

constexpr std::string_view kWordLetters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-+";
constexpr std::size_t kMaxWordLength = 200;
constexpr std::size_t kMinPrefixLength = 6;
constexpr std::size_t kMaxWords = 100'000;

void add_import(std::set<std::string>& imports, std::string_view name) {
  if (name.empty() || name.starts_with('.') || name.size() > kMaxWordLength || imports.size() > kMaxWords) return;
  for (std::size_t dot = name.find('.'); dot != std::string_view::npos; dot = name.find('.', dot + 1))
    imports.emplace(name.substr(0, dot));
  imports.emplace(name);
}

void add_module_name(std::set<std::string>& names, std::string_view text) {
  if (text.size() > kMaxWordLength || names.size() > kMaxWords) return;
  const std::size_t dot = text.rfind('.');
  names.emplace(dot == std::string_view::npos ? text : text.substr(dot + 1));
}

}  // namespace

void Mentions::add_data(std::string_view text) {
  if (!has(text, "lib") && !has(text, ".so")) return;
  for (std::size_t at = text.find_first_of(kWordLetters);
       at != std::string_view::npos && library_names.size() < kMaxWords;) {
    const std::size_t end = std::min(text.find_first_not_of(kWordLetters, at), text.size());
    std::string_view word = text.substr(at, end - at);
    while (word.ends_with('.')) word.remove_suffix(1);
    if ((word.starts_with("lib") || has(word, ".so")) && word.size() <= kMaxWordLength) library_names.emplace(word);
    const bool is_template = word.starts_with("lib") && word.size() > kMinPrefixLength &&
                             word.size() <= kMaxWordLength && !has(word, ".") && end < text.size() &&
                             (text[end] == '{' || text[end] == '%');
    if (is_template) name_starts.emplace(word);
    at = text.find_first_of(kWordLetters, end);
  }
}

void Mentions::add_source(std::string_view text) {
  const Source source = scan_source(text);
  for (const Import& import : source.imports) {
    add_import(imports, import.module);
    add_module_name(imported_names, import.module);
    for (const std::string& name : import.names) {
      add_import(imports, import.module + "." + name);
      add_module_name(imported_names, name);
    }
  }
  for (const Literal& literal : source.literals) {
    add_data(literal.text);
    if (source.imports_by_path) add_module_name(path_import_names, literal.text);
    sets_ld_preload = sets_ld_preload || has(literal.text, "LD_PRELOAD");
  }
  computes_imports = computes_imports || source.computes_imports;
  loads_globally = loads_globally || source.loads_globally;
  loads_plugins = loads_plugins || source.loads_plugins;
}

bool Mentions::names(const std::string& library) const {
  for (std::size_t dot = library.find('.'); dot != std::string::npos; dot = library.find('.', dot + 1)) {
    if (library_names.contains(library.substr(0, dot))) return true;
  }
  if (std::ranges::any_of(name_starts, [&](const std::string& prefix) { return library.starts_with(prefix); }))
    return true;
  const auto longer = library_names.lower_bound(library + ".");
  return library_names.contains(library) || (longer != library_names.end() && longer->starts_with(library + "."));
}

}  // namespace wheelfix::python
