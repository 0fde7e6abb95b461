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

/// Returns an installed library whose name differs from `name` only in its major version, or null.
LibraryPtr find_other_major_version(const CheckContext& context, const std::string& name) {
  const LibraryName parts(name);
  if (parts.version.empty() || is_glob(name)) return nullptr;
  for (const std::string& location : context.installation.locate(parts.stem + ".so.*")) {
    LibraryPtr library = context.installation.at(location);
    if (library && library->is_valid_elf() && library->linkage().soname != name && library->file_name() != name)
      return library;
  }
  return nullptr;
}

/// Returns true if a file of the distribution depends on `library`. The files that need other major versions are then
/// alternative builds.
bool has_dependent_of(const CheckContext& context, const std::string& distribution, const Library& library) {
  return std::ranges::any_of(context.installation.distribution(distribution)->libraries, [&](const LibraryPtr& file) {
    return contains(file->linkage().needed, library.file_name());
  });
}

/// Returns true if the dependency was resolved through LD_LIBRARY_PATH, and would otherwise have resolved to another
/// file.
bool is_diverted(const CheckContext& context, const Edge& edge) {
  if (edge.reason->kind != resolve::Reason::Kind::environment || edge.kind() == resolve::DependencyKind::platform)
    return false;
  const Library& dependent = *edge.dependency->by;
  Strings copies = context.system.copies_of(edge.name());
  for (const std::string& entry : split_nonempty(dependent.linkage().search_path(), ":"))
    copies.push_back(resolve::expand_origin(entry, dependent.directory()) + "/" + edge.name());
  const Sysroot& root = context.system.root;
  const std::string loaded_path = root.real_path(edge.dependency->resolution.library->location);
  return std::ranges::any_of(
      copies, [&](const std::string& copy) { return root.is_file(copy) && root.real_path(copy) != loaded_path; });
}

/// Guesses whether `library` should define `symbol`, from the catalogue or from its name: `libtvm_ffi.so` for
/// `tvm::ffi::Any`.
bool seems_to_define(const CheckContext& context, const std::string& library, const std::string& symbol) {
  constexpr std::size_t kShortestName = 5;
  const Strings prefixes = context.catalogue.symbol_prefixes(library);
  if (!prefixes.empty())
    return std::ranges::any_of(prefixes, [&](const auto& prefix) { return symbol.starts_with(prefix); });
  const std::string name = bare_name(library);
  return name.size() >= kShortestName && join(split_nonempty(lower(elf::owner_of(symbol)), "_:"), "").starts_with(name);
}

/// Returns the edge to the library that should have defined the finding's symbols. In order of preference, that is the
/// library that the finding names, one whose symbol prefix matches, a direct dependency from another distribution, or
/// one that shadows another copy.
const Edge* edge_to_expected_provider(const CheckContext& context, const Finding& finding, const Load& load) {
  const Edge* by_prefix = nullptr;
  const Edge* to_other_distribution = nullptr;
  for (const Edge& edge : load.edges) {
    if (!edge.has_target() || edge.reason->kind == resolve::Reason::Kind::already_loaded) continue;
    const Library& library = load.library(edge.to);
    if (library.name == finding.library) return &edge;
    if (by_prefix == nullptr && !finding.symbols.empty() && library.name != finding.file &&
        seems_to_define(context, edge.name(), finding.symbols.front()))
      by_prefix = &edge;
    const Library& dependent = *edge.dependency->by;
    if (to_other_distribution == nullptr && dependent.name == finding.file &&
        library.origin != resolve::Origin::system && library.distribution != dependent.distribution &&
        context.catalogue.vendor(edge.name()) == nullptr)
      to_other_distribution = &edge;
  }
  if (by_prefix != nullptr || to_other_distribution != nullptr)
    return by_prefix == nullptr ? to_other_distribution : by_prefix;
  const auto shadows_installed = [&](const Edge& edge) {
    if (edge.dependency->by->name == finding.file && is_diverted(context, edge)) return true;
    return edge.reason->kind == resolve::Reason::Kind::at_start && !context.installation.own_named(edge.name()).empty();
  };
  const auto shadowing = std::ranges::find_if(load.edges, shadows_installed);
  return shadowing == load.edges.end() ? nullptr : &*shadowing;
}

/// Returns true if no RECORD lists the module and it shadows a recorded build of the same module. No installer would
/// remove such a file.
bool is_leftover(const CheckContext& context, const Library& root) {
  const resolve::Distribution& owner = context.installation.distribution_of(root);
  if (!owner.is_unrecorded(root.name)) return false;
  const auto is_listed = [&](const resolve::InstalledFile& file) {
    return file.distribution->site == owner.site && !file.distribution->is_unrecorded(file.name());
  };
  return std::ranges::any_of(context.installation.modules().find(python::module_name_of(owner.path_of(root.name))),
                             is_listed);
}

/// Returns the file on LD_LIBRARY_PATH that has the library's name but is not a library, or "". The loader stops there.
std::string blocking_file(const CheckContext& context, const std::string& name, const Load& load) {
  for (const Edge& edge : load.edges) {
    if (edge.name() != name || edge.reason->kind != resolve::Reason::Kind::not_a_library) continue;
    const auto contains_file = [&](const PathEntry& entry) {
      return edge.reason->detail == entry.directory + "/" + name;
    };
    if (std::ranges::any_of(context.system.library_path, contains_file)) return edge.reason->detail;
  }
  return "";
}

}  // namespace

bool FailureCause::is_version_mismatch() const {
  return !contains(std::array{Kind::unknown, Kind::not_installed, Kind::not_on_search_path, Kind::cpu_build,
                              Kind::same_distribution},
                   kind);
}

FailureCauses::FailureCauses(const CheckContext& context) : context_(context) {
  for (const resolve::Distribution& distribution : context.installation.distributions()) {
    for (const std::string& file : distribution.missing_files)
      deleted_.try_emplace(base_name(file),
                           FailureCause{.kind = Kind::deleted, .distribution = distribution.name, .path = file});
  }
}

FailureCause FailureCauses::of(const Finding& finding, const Load& load) const {
  if (finding.file == load.root->name && finding.severity == Severity::error && is_leftover(context_, *load.root))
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
  const resolve::Installation& installation = context_.installation;
  if (const std::string path = blocking_file(context_, name, load); !path.empty())
    return {.kind = Kind::blocked, .path = path};
  if (const std::optional<FailureCause> deleted = if_deleted(name)) return *deleted;
  const Strings locations = is_glob(name) ? Strings{} : installation.locate(name);
  if (const LibraryPtr copy = locations.empty() ? nullptr : installation.at(locations[0]))
    return {copy->is_valid_elf() ? Kind::not_on_search_path : Kind::corrupt, copy};
  for (const gpu::Provider* provider : context_.catalogue.providers(name)) {
    if (provider->imported && installation.package(provider->name) != nullptr)
      return {.kind = Kind::cpu_build, .distribution = provider->name};
  }
  const LibraryPtr other =
      context_.catalogue.vendor(name) == nullptr ? nullptr : find_other_major_version(context_, name);
  if (other && !has_dependent_of(context_, load.root->distribution, *other)) return {Kind::other_major_version, other};
  return {Kind::not_installed};
}

FailureCause FailureCauses::of_undefined_symbol(const Finding& finding, const Load& load) const {
  const Edge* edge = edge_to_expected_provider(context_, finding, load);
  if (edge == nullptr) return {};
  const LibraryPtr& library = edge->dependency->resolution.library;
  if (library->origin == resolve::Origin::system)
    return if_deleted(edge->name()).value_or(FailureCause{Kind::system_library, library, edge});
  if (context_.installation.owners_of(library->location).size() > 1) return {Kind::overwritten, library, edge};
  return {library->distribution == load.root->distribution ? Kind::same_distribution : Kind::other_distribution,
          library, edge};
}

}  // namespace wheelfix::check
