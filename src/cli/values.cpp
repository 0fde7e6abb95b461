#include "wheelfix/cli/values.hpp"

#include <pwd.h>

#include "wheelfix/io/error.hpp"
#include "wheelfix/io/file.hpp"

namespace wheelfix::cli {
namespace {

constexpr const char* kUnsetHint = "is a variable unset? If this is meant, join the two with `=`";

/// The option that a word names, or null. Of several short ones in a word, only the last can take the next word.
const CLI::Option* option_named(const std::string& word, const CLI::App& command) {
  if (word.size() < 2 || word[0] != '-') return nullptr;
  if (word[1] == '-') return command.get_option_no_throw(word.substr(0, word.find('=')));
  const CLI::Option* option = nullptr;
  for (const char letter : word.substr(1)) {
    if (option != nullptr && option->get_expected_max() != 0) return nullptr;  // the rest of the word is its value
    option = command.get_option_no_throw(std::string{'-', letter});
    if (option == nullptr) break;
  }
  return option;
}

/// For a value that stands as a word of its own, and so may be the next argument.
void require_not_swallowed(const std::string& key, const std::string& value, const CLI::App& command) {
  if (option_named(value, command) != nullptr)
    throw misused("`--{}` needs a value, and `{}` is an option", key, value).with_hint(kUnsetHint);
  const bool takes_wheels = contains(Strings{"from", "link", "with", "output"}, key);
  if (!takes_wheels && value.ends_with(".whl") && is_file(value))
    throw misused("`--{}` needs a value, and `{}` is a wheel", key, value).with_hint(kUnsetHint);
}

}  // namespace

void require_meaning(const std::string& key, const std::string& value) {
  if (value.empty() && !contains(Strings{"set-rpath", "allowed-rpath-prefixes", "ldpaths", "lib-sdir", "cache"}, key))
    throw misused("`--{}` needs a value that is not empty", key);
}

bool is_path(const std::string& key, const std::string& value) {
  if (key == "link") return value.ends_with(".whl");
  return contains(Strings{"from", "with", "cache", "catalogue", "wheel-dir", "output", "config", "baseline", "root",
                          "profile", "split-debug", "rename-dynamic-symbols"},
                  key);
}

std::string value_or_file(const std::string& value) {
  std::string text = value.starts_with('@') ? read_text(value.substr(1)) : value;
  while (text.ends_with('\n') || text.ends_with('\r')) text.pop_back();
  if (text.find('\0') != std::string::npos) throw misused("`{}` holds a NUL byte", value);
  return text;
}

std::map<std::string, std::string> read_symbol_map(const std::string& path) {
  std::map<std::string, std::string> names;
  for (const std::string& line : words(read_text(path), "\r\n")) {
    const Strings pair = words(line, " \t");
    if (pair.empty()) continue;
    if (pair.size() != 2 || line.find_first_of(std::string_view("@\0", 2)) != std::string::npos)
      throw misused("`{}` has the line `{}`, which is not two names without versions", path, line);
    if (!names.emplace(pair[0], pair[1]).second) throw misused("`{}` renames `{}` twice", path, pair[0]);
  }
  return names;
}

std::string expand_home(const std::string& path) {
  if (!path.starts_with('~')) return path;
  const std::string first = path.substr(0, path.find('/'));
  std::string home = first == "~" ? environment("HOME") : "";
  if (const passwd* user = first == "~" ? nullptr : getpwnam(first.c_str() + 1)) home = user->pw_dir;
  if (home.empty())
    throw misused("cannot tell which home directory `{}` means", first)
        .with_hint("write `./" + path + "` for a name with `~`");
  return home + path.substr(first.size());
}

Strings settle_values(const Strings& arguments, const CLI::App& command) {
  Strings settled;
  auto next = arguments.begin();
  while (next != arguments.end() && *next != "--") {
    const std::string& word = *next++;
    const CLI::Option* option = option_named(word, command);
    if (option == nullptr) {
      settled.push_back(word);
      continue;
    }
    const std::string key = option->get_lnames().at(0);
    const std::size_t equals = word.find('=');
    int wanted = option->get_expected_max() == 0 ? 0 : option->get_type_size_max();
    const auto checked = [&](const std::string& value) {
      require_meaning(key, value);
      return is_path(key, value) ? expand_home(value) : value;
    };
    if (equals == std::string::npos) {
      settled.push_back(word);
    } else if (const std::string value = checked(word.substr(equals + 1)); value.empty()) {
      extend(settled, {word.substr(0, equals), ""});
      --wanted;
    } else {
      settled.push_back(word.substr(0, equals + 1) + value);
      --wanted;
    }
    for (; wanted > 0 && next != arguments.end(); --wanted, ++next) {
      require_not_swallowed(key, *next, command);
      settled.push_back(checked(*next));
    }
  }
  settled.insert(settled.end(), next, arguments.end());
  return settled;
}

}  // namespace wheelfix::cli
