#include "wheelfix/bundle/forwarders.hpp"

#include "wheelfix/bundle/relink.hpp"
#include "wheelfix/elf/small_library.hpp"
#include "wheelfix/wheel/layout.hpp"

namespace wheelfix::bundle {
namespace {

plan::PlannedFile forwarder(const std::string& location, const Component& like, const elf::Linkage& linkage) {
  const Content content = content_of(elf::make_library(like.library->facts(), linkage));
  return {tree::make_file({wheel::shown(location), S_IFREG | 0755}, tree::examine(content)),
          {plan::Transform::generate}};
}

}  // namespace

Strings names_beside(const Component& component, const std::string& file_name) {
  Strings names = component.is_bundled() ? component.fixed_names : Strings{};
  extend(names, component.opened_as);
  std::erase(names, file_name);
  return names;
}

plan::Revision add_forwarders(const Closure& closure, const Placement& placement) {
  plan::Revision revision;
  for (ComponentId id = 0; id < closure.size(); ++id) {
    const Placed& placed = placement[id];
    for (const std::string& name : names_beside(closure[id], placed.file_name())) {
      revision.put.push_back(forwarder(directory_of(placed.location) + "/" + name, closure[id],
                                       {.needed = {placed.file_name()}, .soname = name, .runpath = "$ORIGIN"}));
    }
  }
  return revision;
}

plan::PlannedFile preload_forwarder(const Component& component, const Placed& placed, const std::string& directory,
                                    policy::Libc libc) {
  elf::Linkage linkage{.needed = {placed.file_name()},
                       .runpath = origin_entry(directory, directory_of(placed.location))};
  if (libc == policy::Libc::musl) extend(linkage.needed, names_beside(component, placed.file_name()));
  return forwarder(fmt::format("{}/preload-{}", directory, placed.file_name()), component, linkage);
}

}  // namespace wheelfix::bundle
