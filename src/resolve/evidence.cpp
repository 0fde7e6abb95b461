#include "wheelfix/resolve/evidence.hpp"

#include "wheelfix/io/limits.hpp"
#include "wheelfix/wheel/layout.hpp"

namespace wheelfix::resolve {
namespace {

bool is_source(const std::string& path) { return path.ends_with(".py") || path.ends_with(".pth"); }

/// Metadata and the files for building against a package list libraries that nothing loads, and tests do not run on
/// import.
bool may_tell(const std::string& path, std::uint64_t size) {
  static const Strings kData{"*.json", "*.toml", "*.yaml", "*.yml", "*.cfg", "*.ini", "*.conf", "*.txt"};
  static const Strings kIdle{"*.dist-info/*", "*.egg-info/*", "*/test/*",       "*/tests/*",
                             "*/testing/*",   "*/cmake/*",    "*CMakeLists.txt"};
  const bool suits = is_source(path) ? size <= 4 * kMiB : size <= 64 * kKiB && matches_any(kData, path);
  return suits && !matches_any(kIdle, path);
}

/// "nvidia.cublas" for `nvidia/cublas/lib/libcublas.so.12`: many distributions share the first name.
std::string package_holding(const std::string& location) {
  const Strings parts = split(wheel::shown(location), "/");
  return parts.size() > 2 && parts[0] == "nvidia" ? parts[0] + "." + parts[1] : parts.at(0);
}

}  // namespace

Evidence::Evidence(const std::vector<tree::Tree>& trees) {
  for (const tree::Tree& tree : trees) {
    for (const tree::Distribution& distribution : tree.distributions()) {
      const std::string name = distribution.package.name();
      if (tree.kind() != tree::Kind::directory) {
        for (const tree::FilePtr& file : tree.files()) add(name, wheel::shown(tree.location_of(file->name())), file);
      }
      for (const std::string& listed : distribution.files) {
        const bool in_site = distribution.site.empty() || listed.starts_with(distribution.site + "/");
        if (const tree::FilePtr file = tree.find(listed))
          add(name, in_site && !distribution.site.empty() ? listed.substr(distribution.site.size() + 1) : listed, file);
      }
    }
  }
  // A namespace has packages in it, and is no sign of any one of them.
  std::map<std::string, unsigned> owners;
  for (const auto& [name, source] : sources_) {
    for (const std::string& package : source.packages) ++owners[package];
  }
  for (auto& [name, source] : sources_) std::erase_if(source.packages, [&](const auto& it) { return owners[it] > 1; });
}

void Evidence::add(const std::string& distribution, const std::string& path, const tree::FilePtr& file) {
  Source& source = sources_[distribution];
  if (may_tell(path, file->size())) source.files.push_back(file);
  source.has_libraries = source.has_libraries || has(base_name(path), ".so");
  const auto depth = std::ranges::count(path, '/');
  if (depth == 0 && (path.ends_with(".py") || path.ends_with(".so")))
    source.packages.insert(path.substr(0, path.find('.')));
  if (depth <= 2 && has(path, "/__init__.") && directory_of(path) != "nvidia")
    source.packages.insert(replace_all(directory_of(path), "/", "."));
}

const python::Mentions& Evidence::text_of(const std::string& distribution) {
  Source& source = sources_[distribution];
  if (source.text) return *source.text;
  python::Mentions text;
  for (const tree::FilePtr& file : source.files) {
    const std::string bytes = wheelfix::text_of(file->content());
    is_source(file->name()) ? text.add_source(bytes) : text.add_data(bytes);
  }
  return source.text.emplace(std::move(text));
}

const Strings& Evidence::reach_of(const std::string& distribution) {
  Strings& reach = sources_[distribution].reach;
  if (!reach.empty()) return reach;
  reach = {distribution};
  for (std::size_t i = 0; i < reach.size(); ++i) {
    const python::Mentions& text = text_of(reach[i]);
    const auto is_imported = [&](const std::string& package) { return text.imports.contains(package); };
    for (const auto& [name, source] : sources_) {
      if (source.has_libraries && std::ranges::any_of(source.packages, is_imported)) add_once(reach, name);
    }
  }
  return reach;
}

std::optional<Reason> Evidence::that_loads(const std::string& distribution, const Library& library,
                                           const std::string& name, bool is_nvidias) {
  const bool is_others = library.distribution != distribution;
  if (text_of(distribution).names(name)) return Reason{Reason::Kind::named_in_python, distribution};
  for (const std::string& importer : reach_of(distribution)) {
    const python::Mentions& text = text_of(importer);
    const bool promise_imported =
        library.origin == Origin::promised && text.imports.contains(package_holding(library.location));
    if (is_others && (importer == library.distribution || promise_imported))
      return Reason{Reason::Kind::imported, library.distribution};
    if (text.names(name)) return Reason{Reason::Kind::named_in_python, importer};
    if (is_nvidias && text.imports.contains("cuda.pathfinder"))
      return Reason{Reason::Kind::imported, "cuda.pathfinder"};
  }
  return std::nullopt;
}

bool Evidence::imports(const std::string& distribution, const std::string& other) {
  const std::set<std::string>& imported = text_of(distribution).imports;
  return std::ranges::any_of(sources_[other].packages, [&](const std::string& it) { return imported.contains(it); });
}

bool Evidence::loads_globally(const std::string& distribution) {
  return std::ranges::any_of(reach_of(distribution), [&](const std::string& it) { return text_of(it).loads_globally; });
}

}  // namespace wheelfix::resolve
