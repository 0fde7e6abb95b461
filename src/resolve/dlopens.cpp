#include "wheelfix/resolve/dlopens.hpp"

namespace wheelfix::resolve {

namespace {

bool is_for_gpus(const std::string& name, const gpu::Catalogue& catalogue) {
  const auto is_named_in_vain = [&](const gpu::Supplier* it) { return catalogue.group(it->group).named_in_vain; };
  return catalogue.vendor(name) != nullptr && std::ranges::none_of(catalogue.suppliers(name), is_named_in_vain);
}

}  // namespace

std::map<std::string, Strings> find_dlopens(const Installation& installation, const gpu::Catalogue& catalogue) {
  const auto before_dot = [](const std::string& name) {
    return gpu::unhashed(name).substr(0, gpu::unhashed(name).find('.'));
  };
  std::map<std::string, Strings> users;
  for (const LibraryPtr& file : installation.own()) {
    // The catalogue knows what vendor files open.
    if (catalogue.vendor(file->file_name()) != nullptr) continue;
    const Strings& mentioned = file->file->body().mentioned;
    for (const std::string& name : mentioned) {
      const std::string stem = before_dot(name);
      const auto is_same = [&](const std::string& it) { return before_dot(it) == stem; };
      const auto says_more = [&](const std::string& it) { return it.starts_with(name + "."); };
      if (!is_for_gpus(name, catalogue) || std::ranges::any_of(file->linkage().needed, is_same) ||
          std::ranges::any_of(mentioned, says_more))
        continue;
      if (installation.locate(stem + ".*").empty() && installation.locate(stem + "-????????.so*").empty())
        add_once(users[name], file->name);
    }
  }
  return users;
}

}  // namespace wheelfix::resolve
