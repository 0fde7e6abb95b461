#include "wheelfix/check/failure_cause.hpp"

#include "check/missing_packages.hpp"
#include "wheelfix/elf/names.hpp"
#include "wheelfix/python/names.hpp"

namespace wheelfix::check {
namespace {

using resolve::Edge;
using resolve::Library;
using resolve::LibraryPtr;
using resolve::Load;
using Kind = FailureCause::Kind;

/// A library of the environment with this name but for its major version.
LibraryPtr other_major(const CheckContext& scene, const std::string& name) {
  const LibraryName parts(name);
  if (parts.version.empty() || is_glob(name)) return nullptr;
  for (const std::string& location : scene.installation.locate(parts.stem + ".so.*")) {
    LibraryPtr library = scene.installation.at(location);
    if (library && library->is_valid_elf() && library->linkage().soname != name && library->file_name() != name)
      return library;
  }
  return nullptr;
}

/// Whether a file of the distribution is built for that library, which makes the others variants.
bool has_user_of(const CheckContext& scene, const std::string& distribution, const Library& library) {
  return std::ranges::any_of(scene.installation.distribution(distribution)->libraries,
                             [&](const LibraryPtr& it) { return contains(it->linkage().needed, library.file_name()); });
}

/// Whether LD_LIBRARY_PATH led to a library, where the file that needs it would have found another without.
bool is_diverted(const CheckContext& scene, const Edge& edge) {
  if (edge.reason->kind != resolve::Reason::Kind::environment || edge.kind() == resolve::DependencyKind::platform)
    return false;
  const Library& user = *edge.dependency->by;
  Strings copies = scene.machine.copies_of(edge.name());
  for (const std::string& entry : split_nonempty(user.linkage().search_path(), ":"))
    copies.push_back(resolve::expand_origin(entry, user.directory()) + "/" + edge.name());
  const Sysroot& root = scene.machine.root;
  const std::string taken = root.real_path(edge.dependency->resolution.library->location);
  return std::ranges::any_of(copies,
                             [&](const std::string& it) { return root.is_file(it) && root.real_path(it) != taken; });
}

/// By the catalogue, or by its name, as `libtvm_ffi.so` does `tvm::ffi::Any`.
bool seems_to_own(const CheckContext& scene, const std::string& library, const std::string& symbol) {
  constexpr std::size_t kShortestName = 5;
  const Strings prefixes = scene.catalogue.symbol_prefixes(library);
  if (!prefixes.empty()) return std::ranges::any_of(prefixes, [&](const auto& it) { return symbol.starts_with(it); });
  const std::string name = bare_name(library);
  return name.size() >= kShortestName && join(split_nonempty(lower(elf::owner_of(symbol)), "_:"), "").starts_with(name);
}

/// The load's way to the library that should have had the symbols: the one that the gate names, or else one whose
/// symbols start so, or else one of another distribution that the file lists, or else one that stands in another's
/// place.
const Edge* edge_to_culprit(const CheckContext& scene, const Finding& finding, const Load& load) {
  const Edge* by_prefix = nullptr;
  const Edge* of_another = nullptr;
  for (const Edge& edge : load.edges) {
    if (!edge.has_target() || edge.reason->kind == resolve::Reason::Kind::already_loaded) continue;
    const Library& library = load.library(edge.to);
    if (library.name == finding.library) return &edge;
    if (by_prefix == nullptr && !finding.symbols.empty() && library.name != finding.file &&
        seems_to_own(scene, edge.name(), finding.symbols.front()))
      by_prefix = &edge;
    const Library& user = *edge.dependency->by;
    if (of_another == nullptr && user.name == finding.file && library.origin != resolve::Origin::build_machine &&
        library.distribution != user.distribution && scene.catalogue.vendor(edge.name()) == nullptr)
      of_another = &edge;
  }
  if (by_prefix != nullptr || of_another != nullptr) return by_prefix == nullptr ? of_another : by_prefix;
  const auto hides_own = [&](const Edge& it) {
    if (it.dependency->by->name == finding.file && is_diverted(scene, it)) return true;
    return it.reason->kind == resolve::Reason::Kind::at_start && !scene.installation.own_named(it.name()).empty();
  };
  const auto hiding = std::ranges::find_if(load.edges, hides_own);
  return hiding == load.edges.end() ? nullptr : &*hiding;
}

/// No RECORD lists it, and it hides a build of the same module that one does. No installer would remove it.
bool is_leftover(const CheckContext& scene, const Library& root) {
  const resolve::Distribution& owner = scene.installation.distribution_of(root);
  if (!owner.is_unrecorded(root.name)) return false;
  const auto is_listed = [&](const resolve::InstalledFile& file) {
    return file.distribution->site == owner.site && !file.distribution->is_unrecorded(file.name());
  };
  return std::ranges::any_of(scene.installation.modules().find(python::module_name_of(owner.path_of(root.name))),
                             is_listed);
}

/// The file on LD_LIBRARY_PATH that has the library's name and is not a library, or "". The loader gives up there.
std::string blocking_file(const CheckContext& scene, const std::string& name, const Load& load) {
  for (const Edge& edge : load.edges) {
    if (edge.name() != name || edge.reason->kind != resolve::Reason::Kind::not_a_library) continue;
    const auto holds_it = [&](const PathEntry& entry) { return edge.reason->detail == entry.directory + "/" + name; };
    if (std::ranges::any_of(scene.machine.library_path, holds_it)) return edge.reason->detail;
  }
  return "";
}

}  // namespace

bool FailureCause::is_version_mismatch() const {
  return !contains(std::array{Kind::unknown, Kind::not_installed, Kind::not_on_search_path, Kind::cpu_build,
                              Kind::same_distribution},
                   kind);
}

FailureCauses::FailureCauses(const CheckContext& scene) : scene_(scene) {
  for (const resolve::Distribution& distribution : scene.installation.distributions()) {
    for (const std::string& file : distribution.gone)
      deleted_.try_emplace(base_name(file),
                           FailureCause{.kind = Kind::deleted, .distribution = distribution.name, .path = file});
  }
}

FailureCause FailureCauses::of(const Finding& finding, const Load& load) const {
  if (finding.file == load.root->name && finding.severity == Severity::error && is_leftover(scene_, *load.root))
    return {Kind::leftover};
  if (finding.rule == Rule::unresolved || finding.rule == Rule::companion)
    return of_missing_library(finding.subjects.at(0), load);
  return finding.rule == Rule::symbol ? of_undefined_symbol(finding, load) : FailureCause{};
}

std::optional<FailureCause> FailureCauses::if_deleted(const std::string& library) const {
  const auto found = deleted_.find(library);
  return found == deleted_.end() ? std::nullopt : std::optional(found->second);
}

FailureCause FailureCauses::of_missing_library(const std::string& name, const Load& load) const {
  const resolve::Installation& installation = scene_.installation;
  if (const std::string path = blocking_file(scene_, name, load); !path.empty())
    return {.kind = Kind::blocked, .path = path};
  if (const std::optional<FailureCause> deleted = if_deleted(name)) return *deleted;
  const Strings places = is_glob(name) ? Strings{} : installation.locate(name);
  if (const LibraryPtr copy = places.empty() ? nullptr : installation.at(places[0]))
    return {copy->is_valid_elf() ? Kind::not_on_search_path : Kind::corrupt, copy};
  for (const gpu::Provider* provider : scene_.catalogue.providers(name)) {
    if (provider->imported && installation.package(provider->name) != nullptr)
      return {.kind = Kind::cpu_build, .distribution = provider->name};
  }
  const LibraryPtr other = scene_.catalogue.vendor(name) == nullptr ? nullptr : other_major(scene_, name);
  if (other && !has_user_of(scene_, load.root->distribution, *other)) return {Kind::other_major_version, other};
  return {Kind::not_installed};
}

FailureCause FailureCauses::of_undefined_symbol(const Finding& finding, const Load& load) const {
  const Edge* edge = edge_to_culprit(scene_, finding, load);
  if (edge == nullptr) return {};
  const LibraryPtr& library = edge->dependency->resolution.library;
  if (library->origin == resolve::Origin::build_machine)
    return if_deleted(edge->name()).value_or(FailureCause{Kind::system_library, library, edge});
  if (scene_.installation.owners_of(library->location).size() > 1) return {Kind::overwritten, library, edge};
  return {library->distribution == load.root->distribution ? Kind::same_distribution : Kind::other_distribution,
          library, edge};
}

}  // namespace wheelfix::check
