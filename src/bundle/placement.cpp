// The loader takes two files of one name for the same library, whichever wheels they come from. So a hashed name must
// differ wherever the final bytes or the behaviour would. The final bytes cannot be hashed themselves, since they hold
// the name. But they follow from the edited bytes, the hashes of the bundled libraries that the file refers to, and the
// places of the others, and those are what is hashed. A library that refers to none gets auditwheel's name.
#include "wheelfix/bundle/placement.hpp"

#include <set>

#include "wheelfix/io/hash.hpp"
#include "wheelfix/wheel/layout.hpp"

namespace wheelfix::bundle {
namespace {

class NameHashes {
 public:
  NameHashes(const Closure& closure, const Placement& placement, const std::vector<ComponentId>& wanted,
             Workers& workers)
      : closure_(closure), placement_(placement), own_(closure.size()), whole_(closure.size()) {
    const std::vector<ComponentId> reached = reached_from(wanted);
    workers.for_each(reached.size(),
                     [&](std::size_t i) { own_[reached[i]] = hash_of(placement[reached[i]].planned.file->content()); });
    hash_upwards(reached);
    // What is left lies in a cycle or above one, and takes in everything that it reaches.
    for (const ComponentId id : wanted) {
      if (!whole_[id].empty()) continue;
      Hasher hasher;
      for (const ComponentId other : reached_from({id})) {
        hasher.update(own_[other]);
        hasher.update(as_bytes(surroundings(other)));
      }
      whole_[id] = hasher.finish();
    }
  }

  [[nodiscard]] std::string of(ComponentId id) const { return hex(whole_[id]).substr(0, 8); }

 private:
  [[nodiscard]] std::vector<ComponentId> bundled_targets(ComponentId id) const {
    std::vector<ComponentId> targets;
    for (const Reference& it : closure_[id].references) {
      if (it.target && closure_[*it.target].is_bundled()) targets.push_back(*it.target);
    }
    return targets;
  }

  [[nodiscard]] std::vector<ComponentId> reached_from(std::vector<ComponentId> reached) const {
    std::set<ComponentId> seen(reached.begin(), reached.end());
    for (std::size_t i = 0; i < reached.size(); ++i) {
      for (const ComponentId target : bundled_targets(reached[i])) {
        if (seen.insert(target).second) reached.push_back(target);
      }
    }
    return reached;
  }

  /// What else relinking writes into the file: the way to libraries that are not bundled or are opened by name, and
  /// the loss of libpython.
  [[nodiscard]] std::string surroundings(ComponentId id) const {
    std::string text;
    for (const Reference& it : closure_[id].references) {
      if (it.target && !closure_[*it.target].is_bundled())
        text += relative_path(directory_of(placement_[id].location), placement_[*it.target].location) + ":";
      if (it.kind == resolve::DependencyKind::interpreter && (closure_[id].for_program || closure_[id].starts_python))
        text += it.name + ":";
    }
    for (const ComponentId opened : closure_[id].opens) text += closure_[opened].name + ":";
    return text + join(closure_[id].kept_paths, ":");
  }

  /// Hashes each component once all that it refers to has been.
  void hash_upwards(const std::vector<ComponentId>& components) {
    std::vector<std::size_t> waiting(closure_.size());
    std::vector<std::vector<ComponentId>> users(closure_.size());
    std::vector<ComponentId> ready;
    for (const ComponentId id : components) {
      for (const ComponentId target : bundled_targets(id)) users[target].push_back(id);
      waiting[id] = bundled_targets(id).size();
      if (waiting[id] == 0) ready.push_back(id);
    }
    for (std::size_t i = 0; i < ready.size(); ++i) {
      const ComponentId id = ready[i];
      Bytes parts = own_[id];
      for (const ComponentId target : bundled_targets(id)) append(parts, whole_[target]);
      append(parts, as_bytes(surroundings(id)));
      whole_[id] = parts == own_[id] ? parts : hash_of(content_of(parts));
      for (const ComponentId user : users[id]) {
        if (--waiting[user] == 0) ready.push_back(user);
      }
    }
  }

  const Closure& closure_;
  const Placement& placement_;
  std::vector<Bytes> own_;
  std::vector<Bytes> whole_;
};

void move_to(Placed& placed, const std::string& location) {
  placed.location = location;
  placed.planned.file = placed.planned.file->renamed(wheel::shown(location));
}

/// A variant must keep its name, since the file that needs it is shared. Its hash names its directory instead.
void add_hash(Placed& placed, const Component& component, const std::string& hash) {
  const std::string directory = directory_of(placed.location);
  if (component.is_variant) return move_to(placed, fmt::format("{}/{}/{}", directory, hash, component.name));
  std::string name = base_name(real_path(component.library->location));
  name.insert(std::min(name.find('.'), name.size()), "-" + hash);
  move_to(placed, directory + "/" + name);
  placed.renamed = true;
}

void require_free_places(const Closure& closure, const Placement& placement, const tree::Tree& wheel) {
  std::map<std::string, ComponentId> taken;
  for (ComponentId id = 0; id < closure.size(); ++id) {
    if (!closure[id].is_bundled()) continue;
    const std::string& name = placement[id].planned.file->name();
    const bool fresh = taken.emplace(name, id).second;
    // Two copies with one hash are one library.
    if (!wheel.find(name) && (fresh || placement[id].renamed)) continue;
    throw refused("`{}` and another file would both be `{}`", closure[id].library->name, name)
        .with_hint("choose one with `--from DIR`, or another `--lib-dir`");
  }
}

}  // namespace

std::vector<plan::BundledLibrary> bundled_libraries(const Closure& closure, const Placement& placement) {
  std::vector<plan::BundledLibrary> libraries;
  std::set<std::string> members;
  for (ComponentId id = 0; id < closure.size(); ++id) {
    if (!closure[id].is_bundled()) continue;
    const std::string& member = placement[id].planned.file->name();
    if (members.insert(member).second) libraries.push_back({closure[id].library, member});
  }
  return libraries;
}

std::vector<plan::PlannedFile> files_to_bundle(const Closure& closure, const BundledEdits& edits) {
  std::vector<plan::PlannedFile> files;
  for (const Component& component : closure.components) {
    if (!component.is_bundled()) continue;
    const resolve::Library& library = *component.library;
    tree::Listing listing = library.file->listing();
    listing.name = edits.member_name(component.name);
    if (!library.home) listing.mode = S_IFREG | 0755;
    files.push_back({library.file->with_listing(listing), {plan::Transform::bundle}, library.name});
  }
  return files;
}

Placement place(const Closure& closure, const std::vector<plan::PlannedFile>& bundled, const MovedPrograms& moved,
                const tree::Tree& wheel, const ExternalWheels& external, const Options& options, Workers& workers) {
  Placement placement(closure.size());
  std::vector<ComponentId> hashed;
  auto next_bundled = bundled.begin();
  for (ComponentId id = 0; id < closure.size(); ++id) {
    const Component& component = closure[id];
    Placed& placed = placement[id];
    placed.location = component.library->location;
    if (component.is_linked()) continue;
    if (component.is_bundled()) {
      placed.planned = *next_bundled++;
      if (component.is_variant || !component.keeps_name(options)) hashed.push_back(id);
    } else {
      const auto new_name = moved.names.find(component.library->name);
      placed.planned = {new_name == moved.names.end() ? component.library->file : wheel.find(new_name->second)};
    }
    placed.location = wheel::installed_location(placed.planned.file->name());
  }

  const NameHashes hashes(closure, placement, hashed, workers);
  for (const ComponentId id : hashed) add_hash(placement[id], closure[id], hashes.of(id));
  for (ComponentId id = 0; id < closure.size(); ++id) {
    placement[id].directories = closure[id].is_linked() ? external.directories_of(*closure[id].library)
                                                        : Strings{directory_of(placement[id].location)};
  }
  require_free_places(closure, placement, wheel);
  return placement;
}

}  // namespace wheelfix::bundle
