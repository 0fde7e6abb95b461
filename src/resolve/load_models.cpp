#include "wheelfix/resolve/load_models.hpp"

#include "wheelfix/policy/exports.hpp"
#include "wheelfix/python/names.hpp"
#include "wheelfix/resolve/constants.hpp"
#include "wheelfix/resolve/installation.hpp"
#include "wheelfix/resolve/loader.hpp"
#include "wheelfix/resolve/platforms.hpp"
#include "wheelfix/tree/preloader.hpp"

namespace wheelfix::resolve {
namespace {

// Models the libraries that Python has loaded before a root. The loader reuses those by name, without a search.
//
// This finder wraps a base finder, which models the system. In order, a name resolves to:
//   1. the copy that importing a framework such as torch has loaded, if that copy is available;
//   2. a library that the base finder finds in the installation;
//   3. a library of the installation that the user, wheelfix's preloader or the Python code says is loaded first;
//   4. any other result of the base finder.

class PreloadFinder : public Finder {
 public:
  PreloadFinder(const Installation& installation, const ExternalLibraries& external, Finder& base);

  Resolution find(const Request& request) override;
  Strings candidates(const Request& pattern) override { return base_.candidates(pattern); }
  void expect(const Strings& names) override { base_.expect(names); }
  [[nodiscard]] SearchPath environment_path() const override { return base_.environment_path(); }

 private:
  /// A distribution that loads a whole closure of libraries when it is imported.
  struct Framework {
    const gpu::Provider* entry;
    std::optional<std::map<std::string, Resolution>> closure{};
  };

  [[nodiscard]] bool is_imported_before(const Framework& framework, const Library& root) const;
  const std::map<std::string, Resolution>& closure_of(Framework& framework);
  std::optional<Resolution> loaded_by_framework(const Request& request);
  [[nodiscard]] std::vector<LibraryPtr> installed_copies_of(const std::string& name) const;
  [[nodiscard]] bool is_private_copy(const Library& root, const Library& library) const;
  [[nodiscard]] bool is_loaded_before_plugin(const Library& root, const Library& library) const;
  [[nodiscard]] bool may_be_imported_before(const Library& root, const Library& module) const;
  [[nodiscard]] std::optional<Reason> certain_preload_reason(const Request& request, const Library& library) const;
  [[nodiscard]] std::optional<Reason> likely_preload_reason(const Request& request, const Library& library) const;

  const Installation& installation_;
  const ExternalLibraries& external_;
  Finder& base_;
  std::vector<Framework> frameworks_;
  std::set<std::string> in_preloader_;
  std::set<std::string> directly_needed_;
  std::set<const Library*> module_dependencies_;  ///< the tree's libraries that extension modules depend on
};

Resolution loaded(const LibraryPtr& library, const Reason& reason) {
  return {library->is_own() ? DependencyKind::own : DependencyKind::linked, library, reason};
}

bool is_installed(const Resolution& resolution) {
  return resolution.library && resolution.library->origin != Origin::system;
}

bool is_linked_with(const gpu::Provider& framework, const Library& root) {
  return std::ranges::any_of(root.linkage().needed,
                             [&](const auto& name) { return framework.needs_of(name) != nullptr; });
}

std::set<const Library*> find_module_dependencies(const Installation& installation) {
  std::vector<LibraryPtr> pending = installation.own();
  std::erase_if(pending, [](const LibraryPtr& library) { return !library->is_extension_module(); });
  std::set<const Library*> found;
  std::set<std::string> names;
  for (std::size_t i = 0; i < pending.size(); ++i) {
    for (const std::string& name : pending[i]->linkage().needed) {
      if (!names.insert(name).second) continue;
      for (const LibraryPtr& library : installation.own_named(name)) {
        if (found.insert(library.get()).second) pending.push_back(library);
      }
    }
  }
  return found;
}

PreloadFinder::PreloadFinder(const Installation& installation, const ExternalLibraries& external, Finder& base)
    : installation_(installation),
      external_(external),
      base_(base),
      module_dependencies_(find_module_dependencies(installation)) {
  for (const tree::Tree& tree : installation.trees()) {
    for (const Strings& places : tree::read_preloader(tree).libraries) in_preloader_.insert(base_name(places.front()));
  }
  for (const gpu::Provider& entry : external.catalogue.all_providers()) {
    if (entry.imported && installation.package(entry.name) != nullptr) frameworks_.push_back({&entry});
  }
  for (const LibraryPtr& library : installation.own()) {
    if (external.catalogue.vendor(library->file_name()) == nullptr)
      directly_needed_.insert(library->linkage().needed.begin(), library->linkage().needed.end());
  }
}

Resolution PreloadFinder::find(const Request& request) {
  if (request.root.elf_info().program) return base_.find(request);
  const std::optional<Resolution> by_framework = loaded_by_framework(request);
  if (by_framework && by_framework->library->origin != Origin::promised) return *by_framework;
  Resolution searched = base_.find(request);
  if (is_installed(searched) || searched.reason.kind == Reason::Kind::not_a_library ||
      searched.reason.kind == Reason::Kind::at_start)
    return searched;
  if (by_framework) return *by_framework;

  const std::vector<LibraryPtr> copies = installed_copies_of(request.name);
  for (const LibraryPtr& library : copies) {
    if (const auto reason = certain_preload_reason(request, *library)) return loaded(library, *reason);
  }
  if (searched.kind < DependencyKind::vendor) return searched;
  for (const LibraryPtr& library : copies) {
    if (const auto reason = likely_preload_reason(request, *library)) return loaded(library, *reason);
  }
  return searched;
}

bool PreloadFinder::is_imported_before(const Framework& framework, const Library& root) const {
  const gpu::Provider& entry = *framework.entry;
  if (root.distribution == entry.name) return false;
  return is_linked_with(entry, root) ||
         installation_.load_hints(external_.catalogue).imports(root.distribution, entry.name);
}

const std::map<std::string, Resolution>& PreloadFinder::closure_of(Framework& framework) {
  if (framework.closure) return *framework.closure;
  Loader loader(external_.platform, external_.catalogue, base_);
  for (const std::string& glob : framework.entry->import_loads) {
    for (const std::string& location : installation_.locate(glob)) {
      if (installation_.distribution_at(location) != framework.entry->name) continue;
      if (const LibraryPtr root = installation_.at(location); root->is_valid_elf()) loader.load(root);
    }
  }
  std::map<std::string, Resolution> closure;
  const Reason reason{Reason::Kind::imported, framework.entry->name};
  const Graph graph = std::move(loader).finish();
  graph.for_each_dependency([&](const Load&, const Edge& edge) {
    if (edge.has_target() && edge.need() == Need::needed)
      closure.emplace(edge.name(), Resolution{edge.kind(), edge.dependency->resolution.library, reason});
  });
  return framework.closure.emplace(std::move(closure));
}

std::optional<Resolution> PreloadFinder::loaded_by_framework(const Request& request) {
  for (Framework& framework : frameworks_) {
    // Computing the closure reads gigabytes, so it is deferred until a name could be in it.
    const auto is_elsewhere = [&](const std::string& location) {
      return installation_.distribution_at(location) != request.root.distribution;
    };
    // For an on-disk tree, all files are read anyway, and system libraries count too: conda's torch loads the prefix's
    // libstdc++.
    const bool may_be_in_closure =
        std::ranges::any_of(installation_.locate(request.name), is_elsewhere) ||
        (installation_.tree().is_on_disk() && is_linked_with(*framework.entry, request.root));
    if (framework.entry->needs_of(request.name) != nullptr || !may_be_in_closure ||
        !is_imported_before(framework, request.root))
      continue;
    const std::map<std::string, Resolution>& closure = closure_of(framework);
    if (const auto found = closure.find(request.name); found != closure.end()) return found->second;
  }
  return std::nullopt;
}

std::vector<LibraryPtr> PreloadFinder::installed_copies_of(const std::string& name) const {
  if (is_glob(name) || has(name, "/")) return {};
  std::vector<LibraryPtr> copies = installation_.own_named(name);
  Strings locations = installation_.locate(name);
  extend(locations, installation_.locate(name + ".*"));
  for (const std::string& location : locations) {
    const LibraryPtr library = installation_.at(location);
    if (library && library->is_valid_elf() && (library->file_name() == name || library->linkage().soname == name))
      add_once(copies, library);
  }
  return copies;
}

std::optional<Reason> PreloadFinder::certain_preload_reason(const Request& request, const Library& library) const {
  for (const gpu::Provider* provider : external_.catalogue.providers(request.name)) {
    if (provider->imported && provider->name == library.distribution &&
        library.distribution != request.root.distribution)
      return Reason{Reason::Kind::imported, provider->name};
  }
  for (const std::string& glob : external_.preloaded) {
    if (matches(glob, request.name) || matches_member(glob, library.name))
      return Reason{Reason::Kind::declared_preloaded, glob};
  }
  if (in_preloader_.contains(request.name)) return Reason{Reason::Kind::preloaded};
  // A vendor library that is a root is dlopened by the project's own code, and glibc loads a copy under `glibc-hwcaps`
  // in place of a library that some file depends on. Either way, the requesting file and all its dependencies are
  // already loaded.
  const bool is_opened_later =
      external_.catalogue.vendor(request.root.file_name()) != nullptr || has(request.root.location, "/glibc-hwcaps/");
  if (is_opened_later && directly_needed_.contains(request.name)) return Reason{Reason::Kind::pinned};
  return std::nullopt;
}

/// Whether `library` is probably loaded before the plugin `root`. Code that loads a directory of plugins has already
/// loaded its own libraries, and it loads all of the plugins with their dependencies.
bool PreloadFinder::is_loaded_before_plugin(const Library& root, const Library& library) const {
  if (root.is_extension_module()) return false;
  const bool is_among_plugins = base_name(root.directory()) == "plugins";
  PythonLoadHints& load_hints = installation_.load_hints(external_.catalogue);
  const auto is_needed_by_sibling = [&](const std::string& name) {
    const LibraryPtr sibling = installation_.at(join_path(root.directory(), name));
    return sibling && sibling->is_valid_elf() && contains(sibling->linkage().needed, library.file_name()) &&
           !sibling->linkage().search_path().empty();
  };
  if (library.directory() == root.directory() || std::ranges::any_of(root.linkage().needed, is_needed_by_sibling))
    return is_among_plugins || load_hints.loads_plugins(root.distribution);
  return is_among_plugins && root.location.starts_with(library.directory() + "/") &&
         library.distribution != root.distribution && load_hints.loads_plugins(library.distribution);
}

/// Whether `library` is an unrelated package's private copy of a vendor library, such as triton's copy of CUPTI. Python
/// code looks for vendor libraries in the vendor's wheels, so it does not find such a copy.
bool PreloadFinder::is_private_copy(const Library& root, const Library& library) const {
  const gpu::Catalogue& catalogue = external_.catalogue;
  const std::string& holder = library.distribution;
  if (holder == root.distribution || catalogue.vendor(library.file_name()) == nullptr) return false;
  const bool is_provider = catalogue.is_vendors("", holder) ||
                           std::ranges::count(catalogue.all_providers(), holder, &gpu::Provider::name) != 0;
  return !is_provider && !installation_.load_hints(catalogue).imports(root.distribution, holder);
}

/// Whether anything may import the extension module `module` before `root`, which is in the same distribution.
bool PreloadFinder::may_be_imported_before(const Library& root, const Library& module) const {
  const std::string name = python::init_name_of(module.name);
  if (!root.is_extension_module() || python::is_package_file(module.name) ||
      installation_.load_hints(external_.catalogue).may_import(root.distribution, name))
    return true;
  return std::ranges::any_of(installation_.distribution_of(root).libraries, [&](const LibraryPtr& other) {
    return other.get() != &root && other.get() != &module && other->is_extension_module() &&
           mentions(string_constants_of(*other), name);
  });
}

std::optional<Reason> PreloadFinder::likely_preload_reason(const Request& request, const Library& library) const {
  // A library that was loaded by path satisfies a dependency only if its SONAME matches, and never on musl.
  if (library.linkage().soname != request.name || external_.platform.libc == policy::Libc::musl) return std::nullopt;
  if (library.distribution == request.root.distribution) {
    if (library.is_extension_module() && may_be_imported_before(request.root, library))
      return Reason{Reason::Kind::own_module};
    // A root that is not an extension module is opened by the package's code, after the package has been imported.
    if (!request.root.is_extension_module() && module_dependencies_.contains(&library))
      return Reason{Reason::Kind::pinned};
  }
  if (is_loaded_before_plugin(request.root, library)) return Reason{Reason::Kind::pinned};
  if (is_private_copy(request.root, library)) return std::nullopt;
  Strings finders;
  for (const gpu::Provider* provider : external_.catalogue.providers(request.name))
    extend(finders, external_.catalogue.group(provider->group).finders);
  PythonLoadHints& load_hints = installation_.load_hints(external_.catalogue);
  if (auto reason = load_hints.evidence_of_load(request.root.distribution, library, request.name, finders))
    return reason;
  const std::string parent = load_hints.parent_that_loads(request.root.distribution, library, request.name);
  // A root that importing the plugin's own package loads does not wait for the parent.
  if (parent.empty() || installation_.loads_on_import(request.root, external_.catalogue)) return std::nullopt;
  return Reason{Reason::Kind::imported, parent};
}

Strings installed_candidates(const Installation& installation, const Request& pattern) {
  std::vector<LibraryPtr> files;
  for (const std::string& location : installation.locate(pattern.name)) files.push_back(installation.at(location));
  return names_to_open(files);
}

class CleanSystemFinder : public Finder {
 public:
  CleanSystemFinder(const Installation& installation, const ExternalLibraries& external, Workers& workers,
                    SystemLibraries* system_libraries)
      : installation_(installation), external_(external), workers_(workers), system_libraries_(system_libraries) {}

  Resolution find(const Request& request) override {
    const bool is_glibc = external_.platform.libc == policy::Libc::glibc;
    if (!is_glibc && has(request.name, "$")) return {.reason = {Reason::Kind::origin_in_name}};
    // musl resolves libc, libm, libpthread and similar names to itself, whatever is on the search path.
    const bool is_musl_itself =
        external_.platform.libc == policy::Libc::musl && policy::is_loader(request.name, policy::Libc::musl);
    if (auto found = installation_.search(request, external_.platform.arch); found && !is_musl_itself) return *found;
    if (auto before = external_.before_wheel(request.name)) return *before;
    if (auto after = external_.after_wheel(request.name)) {
      const bool is_loaded = request.root.elf_info().program ? policy::is_loader(request.name, policy::Libc::glibc)
                                                             : policy::python_loads(request.name);
      if (is_glibc && request.by.linkage().no_default_lib && after->kind == DependencyKind::platform && !is_loaded)
        return {.reason = {Reason::Kind::no_default_lib}};
      return *after;
    }
    if (system_libraries_ != nullptr && request.need == Need::needed) {
      const Resolution on_system = system_libraries_->find(request, external_.platform);
      if (on_system.library) return {external_.to_bundle(request.name), on_system.library, on_system.reason};
    }
    return {.tried = installation_.places_searched(request)};
  }

  Strings candidates(const Request& pattern) override { return installed_candidates(installation_, pattern); }

  void expect(const Strings& names) override {
    const auto take = [this](const std::string& glob) { return installation_.take_for_prefetch(glob); };
    prefetch(names, take, external_.catalogue, workers_);
  }

  [[nodiscard]] SearchPath environment_path() const override {
    return system_libraries_ == nullptr ? SearchPath{} : system_libraries_->environment_path();
  }

 private:
  const Installation& installation_;
  const ExternalLibraries& external_;
  Workers& workers_;
  SystemLibraries* system_libraries_;
};

class ThisSystemFinder : public Finder {
 public:
  ThisSystemFinder(const Installation& installation, const ExternalLibraries& external,
                   const SystemLibraries& system_libraries)
      : external_(external), system_libraries_(system_libraries.with_installation(installation)) {}

  Resolution find(const Request& request) override {
    const std::optional<Resolution> before = external_.before_wheel(request.name);
    if (before && before->kind == DependencyKind::excluded) return *before;
    Resolution resolution = system_libraries_.find(request, external_.platform, SystemLibraries::Stubs::accept);
    if (resolution.library) {
      const std::optional<Resolution> after = external_.after_wheel(request.name);
      resolution.kind = after ? after->kind : external_.to_bundle(request.name);
    }
    if (before) resolution.kind = before->kind;
    return resolution;
  }

  Strings candidates(const Request& pattern) override {
    std::vector<LibraryPtr> files;
    Strings ignored;
    for (const std::string& name : system_libraries_.system().root.list(pattern.by.directory())) {
      if (matches(pattern.name, name))
        files.push_back(system_libraries_.loadable(pattern.by.directory() + "/" + name, external_.platform, ignored));
    }
    return names_to_open(files);
  }

  [[nodiscard]] SearchPath environment_path() const override { return system_libraries_.environment_path(); }

 private:
  const ExternalLibraries& external_;
  SystemLibraries system_libraries_;
};

class OwnFirstFinder : public ThisSystemFinder {
 public:
  using ThisSystemFinder::ThisSystemFinder;

  Resolution find(const Request& request) override {
    SearchPath path = request.directories;
    if (std::erase_if(path, [](const auto* entry) { return entry->reason.kind == Reason::Kind::environment; }) != 0) {
      Resolution without = ThisSystemFinder::find({request.root, request.by, request.name, request.need, path});
      if (without.library && without.library->is_own()) return without;
    }
    return ThisSystemFinder::find(request);
  }
};

class SearchPathFinder : public Finder {
 public:
  SearchPathFinder(const Installation& installation, const ExternalLibraries& external,
                   SystemLibraries& system_libraries)
      : installation_(installation), external_(external), system_libraries_(system_libraries) {}

  Resolution find(const Request& request) override {
    if (auto found = installation_.search(request, external_.platform.arch)) return *found;
    return system_libraries_.find_on_path(request, external_.platform, SystemLibraries::Stubs::accept);
  }

  Strings candidates(const Request& /*pattern*/) override { return {}; }

 private:
  const Installation& installation_;
  const ExternalLibraries& external_;
  SystemLibraries& system_libraries_;
};

/// Adds the effects of the Python executable and of LD_PRELOAD. For example, conda's Python has the prefix's `lib` as
/// its DT_RPATH, which takes priority over LD_LIBRARY_PATH for everything that the process loads.
class PythonProcessFinder : public ThisSystemFinder {
 public:
  PythonProcessFinder(const Installation& installation, const ExternalLibraries& external,
                      SystemLibraries system_libraries, const std::string& python)
      : ThisSystemFinder(installation, external, system_libraries) {
    const LibraryPtr program = python.empty() ? nullptr : system_libraries.open(python);
    const elf::Linkage preloads{.needed = system_libraries.system().preloads};
    add_startup_libraries(
        std::make_shared<Library>(Library{Origin::system, "/", "LD_PRELOAD", placeholder_file("", preloads)}),
        "LD_PRELOAD", installation, external, system_libraries);
    if (!program || !program->is_valid_elf()) return;
    add_startup_libraries(program, "Python", installation, external, system_libraries);
    if (program->linkage().runpath) return;
    for (const std::string& entry : split_nonempty(program->linkage().search_path(), ":")) {
      rpath_.push_back({expand_origin(entry, program->directory()),
                        {Reason::Kind::search_path, fmt::format("RPATH `{}` of Python", entry)}});
    }
  }

  Resolution find(const Request& request) override {
    if (const auto loaded = at_start_.find(request.name); loaded != at_start_.end()) return loaded->second;
    if (rpath_.empty() || request.by.linkage().runpath) return ThisSystemFinder::find(request);
    SearchPath path = request.directories;
    auto at = std::ranges::find(path, Reason::Kind::environment, [](const auto* entry) { return entry->reason.kind; });
    for (const SearchDirectory& directory : rpath_) at = std::next(path.insert(at, &directory));
    return ThisSystemFinder::find({request.root, request.by, request.name, request.need, path});
  }

  std::vector<LibraryPtr> global_libraries;

 private:
  void add_startup_libraries(const LibraryPtr& root, const std::string& by, const Installation& installation,
                             const ExternalLibraries& external, const SystemLibraries& system_libraries) {
    global_libraries.push_back(root);
    load_program(root, installation, external, system_libraries)
        .for_each_dependency([&](const Load&, const Edge& edge) {
          const LibraryPtr& library = edge.dependency->resolution.library;
          if (!library || edge.need() != Need::needed) return;
          add_once(global_libraries, library);
          for (const std::string& name : {edge.name(), library->linkage().soname.value_or(edge.name())})
            at_start_.emplace(name, Resolution{edge.kind(), library, {Reason::Kind::at_start, by}});
        });
  }

  std::vector<SearchDirectory> rpath_;
  std::map<std::string, Resolution> at_start_;
};

class BestGuessFinder : public Finder {
 public:
  BestGuessFinder(const Installation& installation, const ExternalLibraries& external,
                  const SystemLibraries& system_libraries, const Strings& from)
      : installation_(installation),
        external_(external),
        system_libraries_(system_libraries.with_installation(installation)) {
    for (const std::string& directory : from) from_.push_back({directory, {Reason::Kind::from_option, directory}});
  }

  Resolution find(const Request& request) override {
    if (auto found = installation_.search(request, external_.platform.arch); found && found->library) return *found;
    const std::optional<Resolution> named = find_by_name(installation_, request, external_.platform);
    if (named && !installation_.tree().is_on_disk()) return *named;
    if (policy::is_libpython(request.name)) return {DependencyKind::interpreter};
    if (request.need != Need::needed) return {};

    SearchPath directories;
    for (const SearchDirectory& directory : from_) directories.push_back(&directory);
    extend(directories, request.directories);
    const Resolution on_system =
        system_libraries_.find({request.root, request.by, request.name, request.need, directories}, external_.platform,
                               SystemLibraries::Stubs::accept);
    return on_system.library ? on_system : named.value_or(on_system);
  }

  Strings candidates(const Request& pattern) override { return installed_candidates(installation_, pattern); }

  [[nodiscard]] SearchPath environment_path() const override { return system_libraries_.environment_path(); }

 private:
  const Installation& installation_;
  const ExternalLibraries& external_;
  SystemLibraries system_libraries_;
  std::vector<SearchDirectory> from_;
};

Graph load_each(const std::vector<LibraryPtr>& roots, Finder& finder, const ExternalLibraries& external) {
  Loader loader(external.platform, external.catalogue, finder);
  for (const LibraryPtr& root : roots) loader.load(root);
  return std::move(loader).finish();
}

Graph load_with(Finder& finder, const Installation& installation, const ExternalLibraries& external) {
  Loader loader(external.platform, external.catalogue, finder);
  if (installation.tree().kind() == tree::Kind::file) {
    loader.load(installation.own().at(0));  // even a static executable, which then loads nothing
  } else {
    loader.load_roots(installation.own());
  }
  return std::move(loader).finish();
}

std::ptrdiff_t shared_prefix(const std::string& a, const std::string& b) {
  return std::ranges::mismatch(a, b).in1 - a.begin();
}

}  // namespace

Graph load_on_clean_system(const Installation& installation, const ExternalLibraries& external, Workers& workers,
                           SystemLibraries* system_libraries) {
  CleanSystemFinder base(installation, external, workers, system_libraries);
  PreloadFinder finder(installation, external, base);
  return load_with(finder, installation, external);
}

Graph load_roots_on_clean_system(const Installation& installation, const std::vector<LibraryPtr>& roots,
                                 const ExternalLibraries& external, Workers& workers) {
  CleanSystemFinder base(installation, external, workers, nullptr);
  PreloadFinder finder(installation, external, base);
  return load_each(roots, finder, external);
}

Graph load_on_this_system(const Installation& installation, const ExternalLibraries& external,
                          const SystemLibraries& system_libraries) {
  ThisSystemFinder finder(installation, external, system_libraries);
  return load_with(finder, installation, external);
}

Graph load_with_own_first(const Installation& installation, const ExternalLibraries& external,
                          const SystemLibraries& system_libraries) {
  OwnFirstFinder finder(installation, external, system_libraries);
  return load_with(finder, installation, external);
}

Graph load_by_search_paths(const LibraryPtr& root, const Installation& installation, const ExternalLibraries& external,
                           SystemLibraries& system_libraries) {
  SearchPathFinder finder(installation, external, system_libraries);
  return load_each({root}, finder, external);
}

Graph load_in_python(const Installation& installation, const std::vector<LibraryPtr>& roots,
                     const ExternalLibraries& external, const SystemLibraries& system_libraries,
                     const std::string& python) {
  PythonProcessFinder base(installation, external, system_libraries.as_loader(), python);
  PreloadFinder finder(installation, external, base);
  Graph graph = load_each(roots, finder, external);
  graph.global_libraries = base.global_libraries;
  return graph;
}

Graph load_program(const LibraryPtr& program, const Installation& installation, const ExternalLibraries& external,
                   const SystemLibraries& system_libraries) {
  ThisSystemFinder finder(installation, external, system_libraries.as_loader());
  return load_each({program}, finder, external);
}

Graph load_by_best_guess(const Installation& installation, const ExternalLibraries& external,
                         const SystemLibraries& system_libraries, const Strings& from) {
  BestGuessFinder finder(installation, external, system_libraries, from);
  return load_with(finder, installation, external);
}

std::optional<Resolution> find_by_name(const Installation& installation, const Request& request,
                                       const policy::Platform& platform) {
  const std::string name = base_name(request.name);
  std::vector<LibraryPtr> found = installation.own_named(name);
  std::erase_if(found, [&](const LibraryPtr& library) {
    return !library->elf_info().dynamic || is_stub(library->name) || !is_for_platform(*library->file, platform);
  });
  if (found.empty()) return std::nullopt;
  // Prefer a match by file name to one by SONAME. Break ties by closeness to the requesting file, and then to the root.
  const LibraryPtr& best = *std::ranges::max_element(found, {}, [&](const LibraryPtr& library) {
    return std::tuple(library->file_name() == name, shared_prefix(library->location, request.by.location),
                      shared_prefix(library->location, request.root.location));
  });
  return Resolution{
      DependencyKind::own, best, {best->file_name() == name ? Reason::Kind::by_file_name : Reason::Kind::by_soname}};
}

}  // namespace wheelfix::resolve
