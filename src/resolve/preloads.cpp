#include "wheelfix/resolve/preloads.hpp"

#include "wheelfix/tree/preloader.hpp"

namespace wheelfix::resolve {

Preloads::Preloads(const Installation& installation, const Outside& outside)
    : installation_(installation), outside_(outside) {
  for (const Strings& places : tree::read_preloader(installation.tree()).libraries)
    preloaded_.insert(base_name(places.front()));
  // Importing a distribution such as torch loads what its loader-only files list.
  for (const tree::Tree& neighbour : installation.neighbours()) {
    for (const tree::FilePtr& file : neighbour.files()) {
      if (outside.catalogue.is_loader_only(base_name(file->name())) && file->facts())
        preloaded_.insert(file->facts()->linkage.needed.begin(), file->facts()->linkage.needed.end());
    }
  }
  for (const LibraryPtr& library : installation.own()) {
    if (outside.catalogue.vendor(library->file_name()) == nullptr)
      pinned_.insert(library->linkage().needed.begin(), library->linkage().needed.end());
  }
}

std::optional<Answer> Preloads::find(const Request& request) const {
  if (request.root.facts().program) return std::nullopt;
  for (const std::string& location : installation_.locate(request.name)) {
    const LibraryPtr library = installation_.at(location);
    if (!library || !library->is_sound()) continue;
    const DependencyKind kind = library->is_own() ? DependencyKind::own : DependencyKind::linked;
    for (const gpu::Distribution* supplier : outside_.catalogue.suppliers(request.name)) {
      if (supplier->imported && supplier->name == library->distribution && !library->is_own())
        return Answer{kind, library, {Reason::Kind::imported, supplier->name}};
    }
    if (preloaded_.contains(request.name)) return Answer{kind, library, {Reason::Kind::preloaded}};
    // A vendor file as a root is dlopened by the project's own code.
    if (outside_.catalogue.vendor(request.root.file_name()) != nullptr && pinned_.contains(request.name))
      return Answer{kind, library, {Reason::Kind::pinned}};
  }
  return std::nullopt;
}

}  // namespace wheelfix::resolve
