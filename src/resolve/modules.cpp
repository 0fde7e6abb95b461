#include "wheelfix/resolve/modules.hpp"

#include "wheelfix/python/names.hpp"

namespace wheelfix::resolve {

Modules::Modules(const std::vector<Distribution>& distributions) {
  for (const Distribution& distribution : distributions) {
    for (const tree::FilePtr& file : distribution.files) {
      const std::string module = python::module_name_of(distribution.path_of(file->name()));
      if (module.empty()) continue;
      const auto earlier = files_.find(module);
      // A directory may hold several environments, and then none of them hides another.
      const bool is_hidden = earlier != files_.end() && earlier->second.distribution->site != distribution.site &&
                             earlier->second.distribution->tree.path() != distribution.tree.path();
      if (!is_hidden) files_.emplace(module, InstalledFile{&distribution, file});
    }
  }
}

std::vector<InstalledFile> Modules::find(const std::string& module) const {
  std::vector<InstalledFile> found;
  for (auto [it, end] = files_.equal_range(module); it != end; ++it) found.push_back(it->second);
  return found;
}

bool Modules::is_package(const std::string& module) const {
  const auto below = files_.lower_bound(module + ".");
  return below != files_.end() && below->first.starts_with(module + ".");
}

bool Modules::is_outermost(const std::string& module) const {
  for (std::string above = python::parent_of(module); !above.empty(); above = python::parent_of(above)) {
    if (files_.contains(above)) return false;
  }
  return true;
}

Strings Modules::outermost_of(const Distribution& distribution) const {
  Strings modules;
  for (const tree::FilePtr& file : distribution.files) {
    const std::string path = distribution.path_of(file->name());
    // In a directory that is no package, a lone file is more likely a script or a plain library.
    if (python::is_test(path) || (has(path, "/") && !python::is_package_file(path))) continue;
    if (std::string module = python::module_name_of(path); !module.empty() && is_outermost(module))
      modules.push_back(std::move(module));
  }
  return modules;
}

std::map<std::string, std::string> Modules::certain_imports(const Strings& roots, const Distribution* within) const {
  std::map<std::string, std::string> reached;
  Strings pending;
  const auto reach = [&](std::string module, const std::string& root) {
    for (; !module.empty() && reached.emplace(module, root).second; module = python::parent_of(module))
      pending.push_back(module);
  };
  for (const std::string& root : roots) reach(root, root);
  while (!pending.empty()) {
    const std::string module = pending.back();
    pending.pop_back();
    for (const InstalledFile& it : find(module)) {
      if (!is_python_source(*it.file) || (within != nullptr && it.distribution != within)) continue;
      const std::string text = text_of(it.file->content());
      for (const python::Import& import : python::scan_source(text).imports) {
        if (!import.is_certain) continue;
        for (const std::string& name : modules_named(import, it.path())) reach(name, reached.at(module));
      }
    }
  }
  return reached;
}

bool is_python_source(const tree::File& file) {
  return file.name().ends_with(".py") && file.size() <= python::kLargestSource;
}

Strings modules_named(const python::Import& import, const std::string& path) {
  const std::string module = python::absolute_name(import.module, path);
  if (module.empty()) return {};
  Strings modules{module};
  for (const std::string& name : import.names) modules.push_back(fmt::format("{}.{}", module, name));
  return modules;
}

}  // namespace wheelfix::resolve
