#include "wheelfix/python/mentions.hpp"

#include "wheelfix/io/text.hpp"
#include "wheelfix/python/source.hpp"

namespace wheelfix::python {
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

void add_module_name(std::set<std::string>& names, std::string_view text) {
  if (text.size() > kLongestWord || names.size() > kMostWords) return;
  const std::size_t dot = text.rfind('.');
  names.emplace(dot == std::string_view::npos ? text : text.substr(dot + 1));
}

}  // namespace

void Mentions::add_data(std::string_view text) {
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

void Mentions::add_source(std::string_view text) {
  const Source source = scan_source(text);
  for (const Import& import : source.imports) {
    add_import(imports, import.module);
    for (const std::string& name : import.names) add_import(imports, import.module + "." + name);
  }
  for (const Literal& literal : source.literals) {
    add_data(literal.text);
    if (source.imports_by_path) add_module_name(names_beside_loaders, literal.text);
    sets_ld_preload = sets_ld_preload || has(literal.text, "LD_PRELOAD");
  }
  loads_globally = loads_globally || source.loads_globally;
  loads_plugins = loads_plugins || source.loads_plugins;
}

bool Mentions::names(const std::string& library) const {
  for (std::size_t dot = library.find('.'); dot != std::string::npos; dot = library.find('.', dot + 1)) {
    if (library_names.contains(library.substr(0, dot))) return true;
  }
  if (std::ranges::any_of(name_starts, [&](const std::string& it) { return library.starts_with(it); })) return true;
  const auto longer = library_names.lower_bound(library + ".");
  return library_names.contains(library) || (longer != library_names.end() && longer->starts_with(library + "."));
}

}  // namespace wheelfix::python
