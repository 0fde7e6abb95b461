#include "wheelfix/resolve/preloads.hpp"

#include "wheelfix/tree/preloader.hpp"

namespace wheelfix::resolve {
namespace {

Answer loaded(const LibraryPtr& library, const Reason& reason) {
  return {library->is_own() ? DependencyKind::own : DependencyKind::linked, library, reason};
}

bool is_installed(const Answer& answer) { return answer.library && answer.library->origin != Origin::build_machine; }

bool is_linked_with(const gpu::Supplier& framework, const Library& root) {
  return std::ranges::any_of(root.linkage().needed, [&](const auto& it) { return framework.needs_of(it) != nullptr; });
}

std::set<const Library*> find_behind_modules(const Installation& installation) {
  std::vector<LibraryPtr> pending = installation.own();
  std::erase_if(pending, [](const LibraryPtr& it) { return !it->is_extension_module(); });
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

}  // namespace

Preloads::Preloads(const Installation& installation, const Outside& outside, Finder& machine)
    : installation_(installation),
      outside_(outside),
      machine_(machine),
      behind_modules_(find_behind_modules(installation)) {
  for (const tree::Tree& tree : installation.trees()) {
    for (const Strings& places : tree::read_preloader(tree).libraries) in_preloader_.insert(base_name(places.front()));
  }
  for (const gpu::Supplier& entry : outside.catalogue.all_suppliers()) {
    if (entry.imported && installation.package(entry.name) != nullptr) frameworks_.push_back({&entry});
  }
  for (const LibraryPtr& library : installation.own()) {
    if (outside.catalogue.vendor(library->file_name()) == nullptr)
      pinned_.insert(library->linkage().needed.begin(), library->linkage().needed.end());
  }
}

Answer Preloads::find(const Request& request) {
  if (request.root.facts().program) return machine_.find(request);
  const std::optional<Answer> by_framework = loaded_by_framework(request);
  if (by_framework && by_framework->library->origin != Origin::promised) return *by_framework;
  Answer searched = machine_.find(request);
  if (is_installed(searched) || searched.reason.kind == Reason::Kind::not_a_library ||
      searched.reason.kind == Reason::Kind::at_start)
    return searched;
  if (by_framework) return *by_framework;

  const std::vector<LibraryPtr> copies = installed_as(request.name);
  for (const LibraryPtr& library : copies) {
    if (const auto reason = why_certain(request, *library)) return loaded(library, *reason);
  }
  if (searched.kind < DependencyKind::vendor) return searched;
  for (const LibraryPtr& library : copies) {
    if (const auto reason = why_likely(request, *library)) return loaded(library, *reason);
  }
  return searched;
}

bool Preloads::comes_before(const Framework& framework, const Library& root) const {
  const gpu::Supplier& entry = *framework.entry;
  if (root.distribution == entry.name) return false;
  return is_linked_with(entry, root) ||
         installation_.evidence(outside_.catalogue).imports(root.distribution, entry.name);
}

const std::map<std::string, Answer>& Preloads::closure_of(Framework& framework) {
  if (framework.closure) return *framework.closure;
  Loader loader(outside_.platform, outside_.catalogue, machine_);
  for (const std::string& glob : framework.entry->import_loads) {
    for (const std::string& location : installation_.locate(glob)) {
      if (installation_.distribution_at(location) != framework.entry->name) continue;
      if (const LibraryPtr root = installation_.at(location); root->is_sound()) loader.load(root);
    }
  }
  std::map<std::string, Answer> closure;
  const Reason reason{Reason::Kind::imported, framework.entry->name};
  const Graph graph = std::move(loader).finish();
  graph.for_each_dependency([&](const Load&, const Edge& edge) {
    if (edge.has_target() && edge.need() == Need::needed)
      closure.emplace(edge.name(), Answer{edge.kind(), edge.dependency->answer.library, reason});
  });
  return framework.closure.emplace(std::move(closure));
}

std::optional<Answer> Preloads::loaded_by_framework(const Request& request) {
  for (Framework& framework : frameworks_) {
    // Working out the closure reads gigabytes, so it waits for a name that could be in it.
    const auto is_elsewhere = [&](const std::string& it) {
      return installation_.distribution_at(it) != request.root.distribution;
    };
    // On disk all is read anyway, and the machine's libraries count too: conda's torch brings the prefix's libstdc++.
    const bool may_be_in_it = std::ranges::any_of(installation_.locate(request.name), is_elsewhere) ||
                              (installation_.tree().is_on_disk() && is_linked_with(*framework.entry, request.root));
    if (framework.entry->needs_of(request.name) != nullptr || !may_be_in_it || !comes_before(framework, request.root))
      continue;
    const std::map<std::string, Answer>& closure = closure_of(framework);
    if (const auto found = closure.find(request.name); found != closure.end()) return found->second;
  }
  return std::nullopt;
}

std::vector<LibraryPtr> Preloads::installed_as(const std::string& name) const {
  if (is_glob(name) || has(name, "/")) return {};
  std::vector<LibraryPtr> copies = installation_.own_named(name);
  Strings locations = installation_.locate(name);
  extend(locations, installation_.locate(name + ".*"));
  for (const std::string& location : locations) {
    const LibraryPtr library = installation_.at(location);
    if (library && library->is_sound() && (library->file_name() == name || library->linkage().soname == name))
      add_once(copies, library);
  }
  return copies;
}

std::optional<Reason> Preloads::why_certain(const Request& request, const Library& library) const {
  for (const gpu::Supplier* supplier : outside_.catalogue.suppliers(request.name)) {
    if (supplier->imported && supplier->name == library.distribution &&
        library.distribution != request.root.distribution)
      return Reason{Reason::Kind::imported, supplier->name};
  }
  for (const std::string& glob : outside_.preloaded) {
    if (matches(glob, request.name) || matches_member(glob, library.name))
      return Reason{Reason::Kind::declared_preloaded, glob};
  }
  if (in_preloader_.contains(request.name)) return Reason{Reason::Kind::preloaded};
  // A vendor file as a root is dlopened by the project's own code, and glibc takes a copy under `glibc-hwcaps` in
  // place of one that something needs. Either way, what needs it has been loaded with all its own needs.
  const bool stands_in =
      outside_.catalogue.vendor(request.root.file_name()) != nullptr || has(request.root.location, "/glibc-hwcaps/");
  if (stands_in && pinned_.contains(request.name)) return Reason{Reason::Kind::pinned};
  return std::nullopt;
}

/// Whoever loads a directory of plugins has loaded its own libraries, and loads all of the plugins, with what they
/// need.
bool Preloads::comes_before_plugin(const Library& root, const Library& library) const {
  if (root.is_extension_module()) return false;
  const bool is_among_plugins = base_name(root.directory()) == "plugins";
  Evidence& evidence = installation_.evidence(outside_.catalogue);
  const auto is_needed_by_sibling = [&](const std::string& name) {
    const LibraryPtr sibling = installation_.at(join_path(root.directory(), name));
    return sibling && sibling->is_sound() && contains(sibling->linkage().needed, library.file_name()) &&
           !sibling->linkage().search_path().empty();
  };
  if (library.directory() == root.directory() || std::ranges::any_of(root.linkage().needed, is_needed_by_sibling))
    return is_among_plugins || evidence.loads_plugins(root.distribution);
  return is_among_plugins && root.location.starts_with(library.directory() + "/") &&
         library.distribution != root.distribution && evidence.loads_plugins(library.distribution);
}

/// Code that seeks a vendor's library does so in the vendor's wheels. It does not find the copy that some other package
/// carries for itself, as triton does CUPTI.
bool Preloads::is_a_strangers_copy(const Library& root, const Library& library) const {
  const gpu::Catalogue& catalogue = outside_.catalogue;
  const std::string& holder = library.distribution;
  if (holder == root.distribution || catalogue.vendor(library.file_name()) == nullptr) return false;
  const bool is_a_supplier = catalogue.is_vendors("", holder) ||
                             std::ranges::count(catalogue.all_suppliers(), holder, &gpu::Supplier::name) != 0;
  return !is_a_supplier && !installation_.evidence(catalogue).imports(root.distribution, holder);
}

std::optional<Reason> Preloads::why_likely(const Request& request, const Library& library) const {
  // A library that was loaded by its path answers only to its SONAME, and on musl not even to that.
  if (library.linkage().soname != request.name || outside_.platform.libc == policy::Libc::musl) return std::nullopt;
  if (library.distribution == request.root.distribution) {
    if (library.is_extension_module()) return Reason{Reason::Kind::own_module};
    // A root that is no module is opened by the package's code, when that has been imported.
    if (!request.root.is_extension_module() && behind_modules_.contains(&library)) return Reason{Reason::Kind::pinned};
  }
  if (comes_before_plugin(request.root, library)) return Reason{Reason::Kind::pinned};
  if (is_a_strangers_copy(request.root, library)) return std::nullopt;
  Strings finders;
  for (const gpu::Supplier* it : outside_.catalogue.suppliers(request.name))
    extend(finders, outside_.catalogue.group(it->group).finders);
  return installation_.evidence(outside_.catalogue)
      .that_loads(request.root.distribution, library, request.name, finders);
}

}  // namespace wheelfix::resolve
