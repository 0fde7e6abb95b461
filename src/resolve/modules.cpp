#include "wheelfix/resolve/modules.hpp"

#include "wheelfix/python/names.hpp"

namespace wheelfix::resolve {
namespace {

std::vector<python::Import> scan_certain_imports(const tree::File& source) {
  const std::string text = text_of(source.content());
  std::vector<python::Import> certain;
  std::ranges::copy_if(python::scan_source(text).imports, std::back_inserter(certain), &python::Import::is_certain);
  return certain;
}

/// Whether Python imports one of `builds` in place of the source, and that is a different implementation. What Cython
/// or mypyc compiled from the source still does the same imports.
bool is_only_fallback(const InstalledFile& source, const std::vector<InstalledFile>& builds) {
  return std::ranges::any_of(builds, [&](const InstalledFile& build) {
    return build.name().ends_with(".so") && !mentions(build.file->content(), base_name(source.name())) &&
           !mentions(build.file->content(), "__mypyc");
  });
}

}  // namespace

Modules::Modules(const std::vector<Distribution>& distributions) {
  for (const Distribution& distribution : distributions) {
    for (const tree::FilePtr& file : distribution.files) {
      const std::string module = python::module_name_of(distribution.path_of(file->name()));
      if (!module.empty() && !is_hidden(module, distribution))
        files_.emplace(module, InstalledFile{&distribution, file});
    }
  }
}

/// Whether the module is shadowed by the same module, or by a parent package, in an earlier tree. Nothing shadows
/// within one tree, which may hold several separate environments. An editable distribution has parts in two trees, and
/// its parent packages do not shadow its own modules.
bool Modules::is_hidden(const std::string& module, const Distribution& distribution) const {
  for (std::string name = module; !name.empty(); name = python::parent_of(name)) {
    const auto earlier = files_.find(name);
    if (earlier == files_.end()) continue;
    const Distribution& other = *earlier->second.distribution;
    if (other.tree.path() == distribution.tree.path() || !other.tree.is_on_disk()) return false;
    // A parent package shadows nothing if it extends its `__path__` to all of `sys.path`.
    const tree::File& file = *earlier->second.file;
    return name == module || (other.name != distribution.name && !mentions(file.content(), "extend_path") &&
                              !mentions(file.content(), "declare_namespace"));
  }
  return false;
}

std::optional<InstalledFile> Modules::imported_for(const std::string& module, const std::string& abi) const {
  // Python prefers a package to a module, and then tries the suffixes in a fixed order.
  const auto rank = [&](const InstalledFile& file) {
    const std::optional<python::ExtensionName> name = python::ExtensionName::parse(file.name());
    int suffix = 3;
    if (name) suffix = name->abi.empty() ? 2 : static_cast<int>(!name->is_version_specific());
    return std::pair(!python::is_package_file(file.name()), suffix);
  };
  std::vector<InstalledFile> files = find(module);
  std::erase_if(files, [&](const InstalledFile& file) {
    const std::optional<python::ExtensionName> name = python::ExtensionName::parse(file.name());
    return !abi.empty() && name && !name->is_importable_by(abi);
  });
  return files.empty() ? std::nullopt : std::optional(*std::ranges::min_element(files, {}, rank));
}

bool OnImport::loads(const std::string& path) const {
  return modules.contains(python::module_name_of(path)) || libraries.contains(base_name(path)) ||
         matches_any(library_globs, base_name(path));
}

OnImport Modules::on_import(const Distribution& distribution, const gpu::Catalogue& catalogue) const {
  OnImport effects;
  for (const gpu::Provider& provider : catalogue.all_providers()) {
    if (provider.name == distribution.name) extend(effects.library_globs, provider.import_loads);
  }
  for (const auto& [module, root] : certain_imports(outermost_of(distribution), &distribution)) {
    effects.modules.insert(module);
    for (const InstalledFile& file : find(module)) {
      if (file.distribution != &distribution || !is_python_source(*file.file)) continue;
      const std::string text = text_of(file.file->content());
      const python::Source source = python::scan_source(text);
      for (const python::MetadataLookup& lookup : source.metadata_lookups) {
        if (lookup.is_certain) effects.versions_asked.push_back(lookup.distribution(distribution.path_of(file.name())));
      }
      for (const python::Literal& literal : source.literals) {
        if (literal.is_opened) effects.libraries.insert(base_name(literal.text));
      }
    }
  }
  return effects;
}

const Modules::Importers& Modules::importers_in(const Distribution& distribution) const {
  const auto [entry, inserted] = importers_.try_emplace(&distribution);
  Importers& importers = entry->second;
  if (!inserted) return importers;
  for (const tree::FilePtr& file : distribution.files) {
    const std::string path = distribution.path_of(file->name());
    const std::string name = python::module_name_of(path);
    if (name.empty() || !is_python_source(*file) || file->size() == 0 || python::is_test(path)) continue;
    ++importers.sources;
    importers.by_module.emplace(python::parent_of(name), name);
    for (const python::Import& import : scan_certain_imports(*file)) {
      for (const std::string& imported : modules_named(import, path)) importers.by_module.emplace(imported, name);
    }
  }
  return importers;
}

bool Modules::is_needed_by_most(const std::string& module, const Distribution& distribution) const {
  const Importers& importers = importers_in(distribution);
  std::set<std::string> failing;
  for (Strings pending{module}; !pending.empty();) {
    auto [it, end] = importers.by_module.equal_range(pending.back());
    pending.pop_back();
    for (; it != end; ++it) {
      if (failing.insert(it->second).second) pending.push_back(it->second);
    }
  }
  return failing.size() * 2 > importers.sources;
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
    // In a directory that is not a package, a file is more likely a script or a plain library than a module.
    if (python::is_test(path) || (has(path, "/") && !python::is_package_file(path))) continue;
    if (std::string module = python::module_name_of(path); !module.empty() && is_outermost(module))
      modules.push_back(std::move(module));
  }
  return modules;
}

const std::vector<python::Import>& Modules::unconditional_imports_in(const tree::FilePtr& source) const {
  if (!certain_in_.contains(source)) certain_in_[source] = scan_certain_imports(*source);
  return certain_in_[source];
}

void Modules::read_certain_in(const std::vector<InstalledFile>& sources, Workers& workers) const {
  std::vector<tree::FilePtr> unread;
  for (const InstalledFile& file : sources) {
    if (!certain_in_.contains(file.file)) unread.push_back(file.file);
  }
  std::vector<std::vector<python::Import>> imports(unread.size());
  workers.for_each(unread.size(), [&](std::size_t i) { imports[i] = scan_certain_imports(*unread[i]); });
  for (std::size_t i = 0; i < unread.size(); ++i) certain_in_[unread[i]] = std::move(imports[i]);
}

std::map<std::string, std::string> Modules::certain_imports(const Strings& roots, const Distribution* within,
                                                            Workers* workers) const {
  std::map<std::string, std::string> reached;
  Strings pending;
  const auto reach = [&](std::string module, const std::string& root) {
    for (; !module.empty() && reached.emplace(module, root).second; module = python::parent_of(module))
      pending.push_back(module);
  };
  for (const std::string& root : roots) reach(root, root);
  while (!pending.empty()) {
    std::vector<InstalledFile> sources;
    Strings their_roots;
    for (const std::string& module : std::exchange(pending, {})) {
      for (const InstalledFile& file : find(module)) {
        if (!is_python_source(*file.file) || (within != nullptr && file.distribution != within) ||
            is_only_fallback(file, find(module)))
          continue;
        sources.push_back(file);
        their_roots.push_back(reached.at(module));
      }
    }
    if (workers != nullptr) read_certain_in(sources, *workers);
    for (std::size_t i = 0; i < sources.size(); ++i) {
      for (const python::Import& import : unconditional_imports_in(sources[i].file)) {
        for (const std::string& name : modules_named(import, sources[i].path())) reach(name, their_roots[i]);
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
