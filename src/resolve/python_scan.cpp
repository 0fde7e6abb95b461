#include "wheelfix/resolve/python_scan.hpp"

#include "wheelfix/io/text.hpp"

namespace wheelfix::resolve {
namespace {

constexpr std::string_view kWordLetters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-+";
constexpr std::size_t kLongestWord = 200;
constexpr std::size_t kShortestStart = 6;
constexpr std::size_t kMostWords = 100'000;

void add_import(std::set<std::string>& imports, std::string_view name) {
  if (name.empty() || name.starts_with('.') || name.size() > kLongestWord || imports.size() > kMostWords) return;
  for (std::size_t dot = name.find('.'); dot != std::string_view::npos; dot = name.find('.', dot + 1))
    imports.emplace(name.substr(0, dot));
  imports.emplace(name);
}

/// `code` is a line without its strings and its comment.
void add_imports(std::set<std::string>& imports, std::string_view code) {
  for (const std::string& statement : words(code, ";:")) {
    const Strings parts = words(statement, " \t\r,()\\");
    if (parts.size() >= 2 && parts[0] == "import") {
      for (std::size_t i = 1; i < parts.size(); i += parts[i] == "as" ? 2 : 1) add_import(imports, parts[i]);
    } else if (parts.size() >= 3 && parts[0] == "from" && parts[2] == "import") {
      add_import(imports, parts[1]);
      for (std::size_t i = 3; i < parts.size(); ++i) add_import(imports, parts[1] + "." + parts[i]);
    }
  }
}

/// `code` is a line. What follows `from x import` may be a module, or any other name.
void add_certain_imports(std::set<std::string>& imports, std::string_view code) {
  const Strings parts = words(code.substr(0, code.find(';')), " \t\r,()\\");
  const bool is_from = parts.size() >= 3 && parts[0] == "from" && parts[2] == "import";
  if ((!is_from && (parts.empty() || parts[0] != "import")) || imports.size() > kMostWords) return;
  std::string prefix;
  if (is_from) {
    imports.insert(parts[1]);
    prefix = parts[1].ends_with('.') ? parts[1] : parts[1] + ".";
  }
  for (std::size_t i = is_from ? 3 : 1; i < parts.size(); ++i) {
    if (parts[i] == "as") {
      ++i;
    } else {
      imports.insert(prefix + parts[i]);
    }
  }
}

bool imports_by_path(std::string_view source) {
  return has(source, "spec_from_file_location") || has(source, "ExtensionFileLoader") || has(source, "load_dynamic");
}

void add_module_name(std::set<std::string>& names, std::string_view text) {
  if (text.size() > kLongestWord || names.size() > kMostWords) return;
  const std::size_t dot = text.rfind('.');
  names.emplace(dot == std::string_view::npos ? text : text.substr(dot + 1));
}

/// `text` is that of a string literal, and `code` what precedes it on its line.
void add_string(PythonText& into, std::string_view text, std::string_view code, bool beside_loader) {
  into.add_data(text);
  if (beside_loader) add_module_name(into.names_beside_loaders, text);
  if (code.ends_with("import_module(") || code.ends_with("__import__(")) add_import(into.imports, text);
  into.loads_globally = into.loads_globally || text == "RTLD_GLOBAL";
  into.sets_ld_preload = into.sets_ld_preload || has(text, "LD_PRELOAD");
}

/// Where the string literal that opens with `quote` and whose text starts at `at` ends.
std::size_t end_of_string(std::string_view source, std::size_t at, std::string_view quote) {
  for (; at < source.size(); ++at) {
    if (source[at] == '\\') {
      ++at;
    } else if (source[at] == quote[0] ? source.substr(at).starts_with(quote)
                                      : source[at] == '\n' && quote.size() == 1) {
      return at;
    }
  }
  return source.size();
}

}  // namespace

void PythonText::add_data(std::string_view text) {
  if (!has(text, "lib") && !has(text, ".so")) return;
  for (std::size_t at = text.find_first_of(kWordLetters);
       at != std::string_view::npos && library_names.size() < kMostWords;) {
    const std::size_t end = std::min(text.find_first_not_of(kWordLetters, at), text.size());
    std::string_view word = text.substr(at, end - at);
    while (word.ends_with('.')) word.remove_suffix(1);
    if ((word.starts_with("lib") || has(word, ".so")) && word.size() <= kLongestWord) library_names.emplace(word);
    const bool is_template = word.starts_with("lib") && word.size() > kShortestStart && word.size() <= kLongestWord &&
                             !has(word, ".") && end < text.size() && (text[end] == '{' || text[end] == '%');
    if (is_template) name_starts.emplace(word);
    at = text.find_first_of(kWordLetters, end);
  }
}

void PythonText::add_source(std::string_view source) {
  const bool has_loader = imports_by_path(source);
  std::string code;  // of the line so far
  const auto end_line = [&] {
    if (has(code, "import")) add_imports(imports, code);
    if (code.starts_with("import ") || code.starts_with("from ")) add_certain_imports(certain_imports, code);
    loads_globally = loads_globally || has(code, "RTLD_GLOBAL");
    code.clear();
  };
  for (std::size_t at = 0; at < source.size();) {
    const char letter = source[at];
    if (letter == '#') {
      at = source.find('\n', at);
    } else if (letter == '"' || letter == '\'') {
      const std::string_view quote = source.substr(at, source.substr(at, 3) == std::string(3, letter) ? 3 : 1);
      const std::size_t start = at + quote.size();
      const std::size_t end = end_of_string(source, start, quote);
      const bool is_docstring = quote.size() == 3 && trim(code).size() <= 1;
      if (!is_docstring) add_string(*this, source.substr(start, end - start), code, has_loader);
      code += "''";
      at = end + quote.size();
    } else {
      letter == '\n' ? end_line() : code.push_back(letter);
      ++at;
    }
  }
  end_line();
}

bool PythonText::names(const std::string& library) const {
  for (std::size_t dot = library.find('.'); dot != std::string::npos; dot = library.find('.', dot + 1)) {
    if (library_names.contains(library.substr(0, dot))) return true;
  }
  if (std::ranges::any_of(name_starts, [&](const std::string& it) { return library.starts_with(it); })) return true;
  const auto longer = library_names.lower_bound(library + ".");
  return library_names.contains(library) || (longer != library_names.end() && longer->starts_with(library + "."));
}

}  // namespace wheelfix::resolve
