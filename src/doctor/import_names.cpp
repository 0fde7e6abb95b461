#include "doctor/import_names.hpp"

#include "wheelfix/python/names.hpp"
#include "wheelfix/tree/site_packages.hpp"

namespace wheelfix::doctor {
namespace {

/// Returns true if an `import` statement could name the module, and it is not a script or a test.
bool is_meant_for_import(const std::string& module) {
  const auto is_excluded = [](const std::string& part) {
    return matches_any({"[0-9]*", "*[- +]*", "__*", "test", "tests", "conftest"}, part);
  };
  return module != "setup" && std::ranges::none_of(split(module, "."), is_excluded);
}

std::string top_level_of(const std::string& module) { return module.substr(0, module.find('.')); }

}  // namespace

InstalledModules::InstalledModules(const resolve::Installation& installation, const Sysroot& root)
    : installation_(installation), root_(root) {
  for (const resolve::Distribution& distribution : installation.distributions()) add(distribution);
}

void InstalledModules::add(const resolve::Distribution& distribution) {
  if (distribution.package == nullptr) return;
  std::map<std::string, bool> modules;  // the value is true if the module is in a regular package
  const auto add_module = [&](const std::string& name) {
    const std::string path = distribution.path_of(name);
    for (std::string module = python::module_name_of(path); !module.empty(); module = python::parent_of(module))
      modules[module] |= python::is_package_file(path);
  };
  for (const tree::FilePtr& file : distribution.files) {
    files_by_base_name_.emplace(base_name(file->name()), resolve::InstalledFile{&distribution, file});
    // A plain library may be named like a module.
    if (!file->elf_info() || !file->elf_info()->modules.empty()) add_module(file->name());
  }
  for (const std::string& name : distribution.missing_files) {
    if (!name.ends_with(".so") || python::is_named_as_extension(name)) add_module(name);
  }

  // An editable project's directory has scripts, examples and documentation too.
  const bool is_project = &distribution != installation_.distribution(distribution.name);
  Strings declared = is_project ? tree::InstalledDist(distribution.package->path, root_).top_level_names() : Strings{};
  std::erase_if(declared, [&](const std::string& name) { return !modules.contains(name); });
  for (const auto& [module, has_package] : modules) {
    const std::string top = top_level_of(module);
    const bool is_public = !is_project || (declared.empty() ? modules.at(top) : contains(declared, top));
    modules_[module].push_back({distribution.name, is_public && is_meant_for_import(module)});
  }
}

Strings InstalledModules::matching(const std::string& glob,
                                   const std::function<bool(const std::string&)>& is_selected) const {
  Strings names;
  const auto dots = std::ranges::count(glob, '.');
  const auto is_wanted = [&](const Owner& owner) { return owner.matches_globs && is_selected(owner.distribution); };
  for (const auto& [module, owners] : modules_) {
    if (std::ranges::count(module, '.') == dots && matches(glob, module) && std::ranges::any_of(owners, is_wanted))
      names.push_back(module);
  }
  return names;
}

Strings InstalledModules::suggestions_for(const std::string& name) const {
  const auto is_named = [&](const std::string& distribution) { return distribution == wheel::normalise(name); };
  Strings names = matching("[!_]*", is_named);
  if (names.empty()) names = near_misses(name, matching("*", [](const std::string&) { return true; }));
  std::erase(names, name);
  return names;
}

Strings InstalledModules::installers_of(const std::string& module) const {
  Strings names;
  if (const auto found = modules_.find(module); found != modules_.end()) {
    for (const Owner& owner : found->second) add_once(names, owner.distribution);
  }
  return names;
}

Strings InstalledModules::owners_of_module(const std::string& module) const {
  std::string name = module;
  while (!name.empty() && !modules_.contains(name)) name = python::parent_of(name);
  return installers_of(name);
}

std::vector<resolve::InstalledFile> InstalledModules::owners_of_file(const std::string& path) const {
  std::vector<resolve::InstalledFile> owners;
  const std::string directory = root_.real_path(directory_of(path));
  for (auto [it, end] = files_by_base_name_.equal_range(base_name(path)); it != end; ++it) {
    const std::string listed = directory_of(it->second.location());
    if (listed == directory || listed == directory_of(path)) owners.push_back(it->second);
  }
  return owners;
}

}  // namespace wheelfix::doctor
