#include "wheelfix/resolve/imports.hpp"

#include <map>

#include "wheelfix/io/limits.hpp"
#include "wheelfix/python/mentions.hpp"
#include "wheelfix/python/source.hpp"

namespace wheelfix::resolve {
namespace {

/// The path of the module that a file in `directory` means by this name.
std::string path_of(const std::string& name, std::string directory) {
  const std::size_t dots = std::min(name.find_first_not_of('.'), name.size());
  std::string rest = replace_all(name.substr(dots), ".", "/");
  if (dots == 0) return rest;
  for (std::size_t i = 1; i < dots; ++i) directory = directory_of(directory);
  return rest.empty() ? directory : directory + "/" + rest;
}

}  // namespace

std::string module_path(const std::string& file, const tree::Distribution& distribution) {
  const bool in_site = !distribution.site.empty() && file.starts_with(distribution.site + "/");
  const std::string path = in_site ? file.substr(distribution.site.size() + 1) : file;
  return path.substr(0, path.find('.', path.size() - base_name(path).size()));
}

std::set<std::string> find_certain_imports(const tree::Tree& tree, const tree::Distribution& distribution) {
  std::map<std::string, tree::FilePtr> sources;
  Strings pending;
  for (const std::string& name : distribution.files) {
    const std::string path = module_path(name, distribution);
    const tree::FilePtr file = tree.find(name);
    if (file && name.ends_with(".py") && file->size() <= 4 * kMiB) sources[path] = file;
    if (!has(path, "/") || path == path.substr(0, path.find('/')) + "/__init__") pending.push_back(path);
  }
  std::set<std::string> reached;
  while (!pending.empty()) {
    const std::string path = pending.back();
    pending.pop_back();
    if (!reached.insert(path).second) continue;
    if (has(path, "/")) pending.push_back(directory_of(path));
    if (!path.ends_with("/__init__")) pending.push_back(path + "/__init__");
    if (!sources.contains(path)) continue;
    for (const python::Import& it : python::scan_source(text_of(sources[path]->content())).imports) {
      if (!it.is_certain) continue;
      pending.push_back(path_of(it.module, directory_of(path)));
      for (const std::string& name : it.names) pending.push_back(path_of(it.module, directory_of(path)) + "/" + name);
    }
  }
  return reached;
}

}  // namespace wheelfix::resolve
