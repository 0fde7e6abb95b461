#include "wheelfix/resolve/load_hints.hpp"

#include "wheelfix/io/limits.hpp"
#include "wheelfix/python/names.hpp"
#include "wheelfix/python/source.hpp"
#include "wheelfix/tree/preloader.hpp"
#include "wheelfix/tree/site_packages.hpp"
#include "wheelfix/wheel/layout.hpp"

namespace wheelfix::resolve {
namespace {

bool is_source(const std::string& path) { return path.ends_with(".py") || path.ends_with(".pth"); }

/// Whether to scan a file for the names of libraries that Python loads. Metadata and build files are skipped because
/// they list libraries that nothing loads, and tests because they do not run on import.
bool may_name_libraries(const std::string& path, std::uint64_t size) {
  static const Strings kData{"*.json", "*.toml", "*.yaml", "*.yml", "*.cfg", "*.ini", "*.conf", "*.txt"};
  static const Strings kIrrelevant{"*/testing/*", "*/cmake/*", "*CMakeLists.txt"};
  const bool is_scannable =
      is_source(path) ? size <= python::kLargestSource : size <= 64 * kKiB && matches_any(kData, path);
  return is_scannable && !python::is_test(path) && !matches_any(kIrrelevant, path) &&
         tree::metadata_directory_of(path).empty();
}

/// Returns the package that contains a library. If many distributions share the top-level package, the result has two
/// components: "nvidia.cublas" for `nvidia/cublas/lib/libcublas.so.12`.
std::string package_holding(const std::string& location, const gpu::Catalogue& catalogue) {
  const Strings parts = split(wheel::shown(location), "/");
  return parts.size() > 2 && catalogue.is_shared_package(parts[0]) ? parts[0] + "." + parts[1] : parts.at(0);
}

}  // namespace

bool is_pinned_parent(const wheel::Requirement& requirement, const wheel::Package& package) {
  return package.name().starts_with(requirement.name + "-") &&
         (has(requirement.versions, "==") || has(requirement.versions, "~="));
}

PythonLoadHints::PythonLoadHints(const std::vector<Distribution>& distributions, const gpu::Catalogue& catalogue)
    : catalogue_(catalogue) {
  for (const Distribution& distribution : distributions) {
    if (distribution.package == nullptr) continue;
    sources_[distribution.name].package = distribution.package;
    for (const tree::FilePtr& file : distribution.files) {
      // A wheel is checked as if installed in a single site-packages, where wheelfix's link module loads nothing.
      if (distribution.tree.is_on_disk() || !has(file->name(), tree::kLinkModule))
        add(distribution.name, distribution.path_of(file->name()), file);
    }
  }
  // Several distributions share a namespace package, so importing it is not evidence for any one of them.
  std::map<std::string, unsigned> owners;
  for (const auto& [name, source] : sources_) {
    for (const std::string& package : source.packages) ++owners[package];
  }
  for (auto& [name, source] : sources_) {
    std::erase_if(source.packages, [&](const auto& package) { return owners[package] > 1; });
    if (!source.has_libraries) continue;
    for (const std::string& package : source.packages) native_owners_[package] = name;
  }
}

void PythonLoadHints::add(const std::string& distribution, const std::string& path, const tree::FilePtr& file) {
  DistributionCode& source = sources_[distribution];
  if (may_name_libraries(path, file->size())) source.files.push_back(file);
  source.has_libraries = source.has_libraries || is_library_name(path);
  if (is_library_name(path)) {
    source.has_extension_modules = source.has_extension_modules || python::is_named_as_extension(path);
    source.directories.insert(path.substr(0, path.find('/')));
  }
  const auto depth = std::ranges::count(path, '/');
  if (depth == 0 && (path.ends_with(".py") || path.ends_with(".so")))
    source.packages.insert(path.substr(0, path.find('.')));
  if (depth <= 2 && has(path, "/__init__.") && !catalogue_.is_shared_package(directory_of(path)))
    source.packages.insert(replace_all(directory_of(path), "/", "."));
}

const python::Mentions& PythonLoadHints::mentions_of(const std::string& distribution) {
  DistributionCode& source = sources_[distribution];
  if (source.text) return *source.text;
  python::Mentions text;
  for (const tree::FilePtr& file : source.files) {
    const std::string bytes = wheelfix::text_of(file->content());
    is_source(file->name()) ? text.add_source(bytes) : text.add_data(bytes);
  }
  return source.text.emplace(std::move(text));
}

const Strings& PythonLoadHints::import_closure_of(const std::string& distribution) {
  Strings& import_closure = sources_[distribution].import_closure;
  if (!import_closure.empty()) return import_closure;
  import_closure = {distribution};
  // Real packages import a few dozen others. The limit keeps a long chain of imports from taking quadratic time.
  constexpr std::size_t kMaxFollowed = 64;
  for (std::size_t i = 0; i < import_closure.size() && import_closure.size() < kMaxFollowed; ++i) {
    std::set<std::string> owners;
    for (const std::string& package : mentions_of(import_closure[i]).imports) {
      if (const auto owner = native_owners_.find(package); owner != native_owners_.end()) owners.insert(owner->second);
    }
    for (const std::string& owner : owners) add_once(import_closure, owner);
  }
  return import_closure;
}

const Strings& PythonLoadHints::parents_of(const std::string& plugin) {
  DistributionCode& source = sources_[plugin];
  if (source.parents) return *source.parents;
  Strings parents;
  for (const std::string& text :
       source.package == nullptr ? Strings{} : source.package->metadata.all("Requires-Dist")) {
    const std::optional<wheel::Requirement> requirement = wheel::Requirement::parse(text);
    if (!requirement || !requirement->for_extras().empty() || !sources_.contains(requirement->name)) continue;
    const DistributionCode& required = sources_.at(requirement->name);
    const bool is_inside = std::ranges::any_of(
        source.directories, [&](const std::string& directory) { return required.packages.contains(directory); });
    if (required.has_libraries &&
        (is_inside || is_pinned_parent(*requirement, *source.package) || imports(requirement->name, plugin)))
      add_once(parents, requirement->name);
  }
  return source.parents.emplace(std::move(parents));
}

std::string PythonLoadHints::parent_that_loads(const std::string& plugin, const Library& library,
                                               const std::string& name) {
  for (const std::string& parent : parents_of(plugin)) {
    // The parent's extension modules load its libraries without naming them in Python.
    if ((library.distribution == parent && sources_[parent].has_extension_modules) ||
        evidence_of_load(parent, library, name, {}))
      return parent;
  }
  return "";
}

std::optional<Reason> PythonLoadHints::evidence_of_load(const std::string& distribution, const Library& library,
                                                        const std::string& name, const Strings& finders) {
  const bool is_in_other_distribution = library.distribution != distribution;
  if (mentions_of(distribution).names(name)) return Reason{Reason::Kind::named_in_python, distribution};
  for (const std::string& importer : import_closure_of(distribution)) {
    const python::Mentions& text = mentions_of(importer);
    const bool provider_is_imported =
        library.origin == Origin::promised && text.imports.contains(package_holding(library.location, catalogue_));
    if (is_in_other_distribution && (importer == library.distribution || provider_is_imported))
      return Reason{Reason::Kind::imported, library.distribution};
    if (text.names(name)) return Reason{Reason::Kind::named_in_python, importer};
    for (const std::string& finder : finders) {
      if (text.imports.contains(finder)) return Reason{Reason::Kind::imported, finder};
    }
  }
  return std::nullopt;
}

bool PythonLoadHints::imports(const std::string& distribution, const std::string& other) {
  const std::set<std::string>& imported = mentions_of(distribution).imports;
  return std::ranges::any_of(sources_[other].packages,
                             [&](const std::string& package) { return imported.contains(package); });
}

bool PythonLoadHints::loads_globally(const std::string& distribution) {
  return std::ranges::any_of(import_closure_of(distribution),
                             [&](const std::string& name) { return mentions_of(name).loads_globally; });
}

}  // namespace wheelfix::resolve
