#include "bundle/closure.hpp"

#include <set>

#include "bundle/classify.hpp"

namespace wheelfix::bundle {
namespace {

using resolve::Dependency;
using resolve::DependencyKind;
using resolve::Edge;
using resolve::Load;

bool starts_python(const resolve::Library& library) {
  const auto starts = [](const elf::Import& symbol) {
    return symbol.name.starts_with("Py_Initialize") || symbol.name == "Py_Main" || symbol.name == "Py_BytesMain";
  };
  return std::ranges::any_of(library.elf_info().imports, starts) && !library.is_extension_module();
}

/// Merges the loads of all top-level binaries into one closure.
class Collector {
 public:
  Collector(const FoundLibraries& found, const resolve::Installation& wheel, const resolve::ExternalLibraries& external)
      : found_(found), wheel_(wheel), external_libraries_(external) {}

  Closure run() && {
    for (const Load& load : found_.graph.loads()) {
      if (load.root == found_.include_root) continue;
      closure_.components[component_for(load.root, DependencyKind::own, "")].only_as_plugin = false;
    }
    found_.graph.for_each_dependency([&](const Load& load, const Edge& edge) {
      if (!edge.is_missing()) add_reference(*edge.dependency, load.nodes[edge.from].through_plugin);
    });
    for (const Load& load : found_.graph.loads()) mark_loaded(load);
    for (Component& component : closure_.components) choose_name(component);
    closure_.findings = found_.findings;
    return std::move(closure_);
  }

 private:
  ComponentId component_for(const resolve::LibraryPtr& library, DependencyKind kind, const std::string& asked_for) {
    const auto [entry, inserted] = ids_.emplace(library->file.get(), closure_.size());
    if (!inserted) return entry->second;
    Component& component = closure_.components.emplace_back(Component{library, kind, library->file_name()});
    if (component.is_bundled()) component.name = asked_for;
    component.vendor = external_libraries_.catalogue.vendor(component.name) != nullptr;
    embeds_.push_back(starts_python(*library));
    shares_name_.push_back(component.is_own() && wheel_.own_named(component.name).size() > 1);
    first_reasons_.emplace_back();
    return entry->second;
  }

  void add_reference(const Dependency& dependency, bool from_plugin) {
    const resolve::Resolution& resolution = dependency.resolution;
    Reference reference{dependency.name, dependency.need, resolution.kind, resolution.reason, std::nullopt};
    const bool included = dependency.by == found_.include_root;
    if (resolution.library) {
      const ComponentId target = component_for(resolution.library, resolution.kind, base_name(dependency.name));
      reference.target = target;
      // The reason why the library was first found is more informative than "already loaded".
      if (first_reasons_[target].kind == resolve::Reason::Kind::none) first_reasons_[target] = resolution.reason;
      reference.reason = first_reasons_[target];
      if (!from_plugin && dependency.need != resolve::Need::plugin) closure_.components[target].only_as_plugin = false;
      if (is_name_fixed(dependency, target))
        add_once(closure_.components[target].fixed_names, base_name(dependency.name));
      if (!included) listed_.insert(target);
    }

    std::vector<Reference>& references =
        included ? closure_.included : closure_.components[ids_.at(dependency.by->file.get())].references;
    const auto earlier = std::ranges::find(references, reference.name, &Reference::name);
    if (earlier == references.end()) {
      references.push_back(reference);
    } else if (earlier->target && reference.target && earlier->target != reference.target) {
      earlier->varies = true;
      closure_.components[earlier->target.value_or(0)].is_variant = true;
      closure_.components[reference.target.value_or(0)].is_variant = true;
    }
  }

  /// True if the library must keep the name in `dependency`. Vendor files, DT_FILTER entries and dlopen calls (which
  /// the include root represents) cannot be changed to request another name. The exception is a system library in the
  /// wheel's DT_NEEDED entries: it is included to replace the system's copy, and so needs a unique name.
  [[nodiscard]] bool is_name_fixed(const Dependency& dependency, ComponentId target) const {
    if (contains(dependency.by->elf_info().filters, dependency.name)) return true;
    if (dependency.by != found_.include_root) return closure_[ids_.at(dependency.by->file.get())].vendor;
    const bool replaces_system_copy = listed_.contains(target) && external_libraries_.after_wheel(dependency.name);
    return !replaces_system_copy;
  }

  /// Records on each component of `load` what it is loaded with: an executable, embedded Python, or a specific copy of
  /// a library.
  void mark_loaded(const Load& load) {
    std::vector<ComponentId> loaded;
    for (const resolve::Node& node : load.nodes) {
      if (node.library != found_.include_root.get()) loaded.push_back(ids_.at(node.library->file.get()));
    }
    const bool embeds = std::ranges::any_of(loaded, [&](ComponentId id) { return embeds_[id]; });
    const bool by_python = load.root->is_extension_module();
    for (const ComponentId id : loaded) {
      Component& component = closure_.components[id];
      component.for_program = component.for_program || load.root->elf_info().program;
      component.starts_python = component.starts_python || embeds_[id] || (embeds && !by_python);
      if (load.root != found_.include_root && (component.is_variant || shares_name_[id]))
        closure_.components[loaded.front()].chosen.push_back(id);
    }
  }

  /// Names a bundled library after one of its fixed names, preferring its SONAME.
  static void choose_name(Component& component) {
    if (!component.is_bundled() || component.fixed_names.empty()) return;
    const std::string soname = component.library->linkage().soname.value_or("");
    component.name = contains(component.fixed_names, soname) ? soname : component.fixed_names.front();
  }

  const FoundLibraries& found_;
  const resolve::Installation& wheel_;
  const resolve::ExternalLibraries& external_libraries_;
  Closure closure_;
  std::unordered_map<const tree::File*, ComponentId> ids_;
  std::set<ComponentId> listed_;  ///< the components that a file requests, and not only `--include`
                                  // These are indexed by ComponentId.
  std::vector<bool> embeds_;
  std::vector<bool> shares_name_;
  std::vector<resolve::Reason> first_reasons_;
};

}  // namespace

std::vector<const Reference*> Closure::all_references() const {
  std::vector<const Reference*> all;
  for (const Reference& reference : included) all.push_back(&reference);
  for (const Component& component : components) {
    for (const Reference& reference : component.references) all.push_back(&reference);
  }
  return all;
}

std::vector<ComponentId> Closure::reached_from(ComponentId root) const {
  std::vector<ComponentId> reached{root};
  std::set<ComponentId> seen{root};
  for (std::size_t i = 0; i < reached.size(); ++i) {
    for (const Reference& reference : components[reached[i]].references) {
      if (reference.target && seen.insert(*reference.target).second) reached.push_back(*reference.target);
    }
  }
  return reached;
}

std::vector<resolve::LibraryPtr> linked_libraries(const Closure& closure) {
  std::vector<resolve::LibraryPtr> linked;
  const auto add = [&](const Reference& reference) {
    if (reference.target && reference.kind == DependencyKind::linked)
      add_once(linked, closure[*reference.target].library);
  };
  std::ranges::for_each(closure.included, add);
  for (const Component& component : closure.components) {
    if (!component.is_linked() || (component.vendor && contains(linked, component.library)))
      std::ranges::for_each(component.references, add);
  }
  return linked;
}

Closure find_closure(const resolve::Installation& wheel, const resolve::ExternalLibraries& external,
                     const Strings& include, Classifier& classifier, const Options& options) {
  const FoundLibraries found = find_libraries(wheel, external, include, classifier, options);
  return Collector(found, wheel, external).run();
}

}  // namespace wheelfix::bundle
