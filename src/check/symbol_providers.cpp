#include "check/symbol_providers.hpp"

#include "check/missing_packages.hpp"
#include "wheelfix/elf/names.hpp"
#include "wheelfix/policy/exports.hpp"

namespace wheelfix::check {

using resolve::DependencyKind;

std::string catalogued_definer_of(const std::string& symbol, const gpu::Catalogue& catalogue) {
  std::string best;
  std::size_t longest = 0;
  const auto consider = [&](const std::string& library) {
    for (const std::string& prefix : catalogue.symbol_prefixes(library)) {
      if (prefix.size() <= longest || !symbol.starts_with(prefix)) continue;
      best = library;
      longest = prefix.size();
    }
  };
  for (const gpu::Group& group : catalogue.groups()) std::ranges::for_each(group.dlopened_drivers, consider);
  for (const gpu::Provider& provider : catalogue.all_providers()) {
    if (catalogue.group(provider.group).dlopened_drivers.empty()) continue;
    for (const auto& [library, needs] : provider.libraries) consider(library);
  }
  return best;
}

UnavailableLibraries::UnavailableLibraries(const RuleContext& context, const resolve::Load& load) {
  std::set<std::string_view> seen;
  for (const resolve::Edge& edge : load.edges) {
    const bool visible = edge.has_target() && load.library(edge.to).origin != resolve::Origin::promised;
    if (visible || edge.need() != resolve::Need::needed || edge.kind() == DependencyKind::interpreter ||
        !seen.insert(edge.name()).second)
      continue;
    names_.push_back(edge.name());
    if (!policy::has_known_exports(edge.name(), context.libc())) add(edge, context.catalogue);
  }
  // An unavailable C++ library loads libstdc++, which in turn loads libgcc_s.
  if (!catalogued_.empty()) names_.emplace_back("libstdc++.so.6");
  if (contains(names_, "libstdc++.so.6")) names_.emplace_back("libgcc_s.so.1");
}

void UnavailableLibraries::add(const resolve::Edge& edge, const gpu::Catalogue& catalogue) {
  const std::string name = gpu::unhashed(base_name(edge.name()));
  const bool is_absent = edge.is_missing() || edge.kind() == DependencyKind::excluded;
  const Strings prefixes = catalogue.symbol_prefixes(name);
  if (prefixes.empty() && is_absent) {
    has_unknown_library_ = true;
    // Match by name: `ncclEpDispatch` belongs to the missing `libnccl_ep.so`, although it has NCCL's prefix.
    if (bare_name(name).size() >= 3) bare_names_.push_back(bare_name(name));
    return;
  }
  catalogued_.push_back(name);
  extend(prefixes_, prefixes);
  // The libraries that importing the provider loads with RTLD_GLOBAL are unavailable too.
  for (const gpu::Provider* provider : catalogue.providers(name)) {
    for (const std::string& file : provider->import_loads) extend(prefixes_, catalogue.symbol_prefixes(file));
  }
  // Do not match a driver library by name: `cudaMalloc` belongs to the CUDA runtime, not to libcuda.
  const bool is_known_driver = edge.kind() == DependencyKind::driver && !prefixes.empty();
  if (!is_known_driver && bare_name(name).size() >= 3) bare_names_.push_back(bare_name(name));
}

bool UnavailableLibraries::may_define(const std::string& symbol) const {
  if (elf::has_prefix(symbol, prefixes_) || contains(names_, policy::platform_library_with(symbol))) return true;
  const std::string plain = join(split_nonempty(lower(elf::owner_of(symbol)), "_:"), "");
  return std::ranges::any_of(bare_names_, [&](const std::string& name) { return plain.starts_with(name); });
}

bool UnavailableLibraries::may_load(const std::string& name, const gpu::Catalogue& catalogue) const {
  const bool is_driver = catalogue.is_driver(name);
  const auto may_depend = [&](const gpu::Provider* provider) {
    if (provider->imported) return !is_driver;
    if (catalogue.group(provider->group).dlopened_drivers.empty()) return true;
    // The catalogue lists only the DT_NEEDED entries that every version has, so any sign of one counts.
    const auto is_related = [&](const auto& entry) {
      return LibraryName(entry.first).stem == LibraryName(name).stem ||
             std::ranges::any_of(entry.second,
                                 [&](const auto& needed) { return provider->needs_of(needed) == nullptr; });
    };
    return !is_driver && (!provider->requirements.empty() || std::ranges::any_of(provider->libraries, is_related));
  };
  return std::ranges::any_of(catalogued_, [&](const std::string& library) {
    const std::vector<const gpu::Provider*> providers = catalogue.providers(library);
    // The other driver libraries may depend on the main one, but none depends on a vendor library.
    if (catalogue.is_driver(library)) return is_driver && !library.starts_with("libcuda.");
    return providers.empty() || std::ranges::any_of(providers, may_depend);
  });
}

GlobalScopeCandidates::Visibility GlobalScopeCandidates::visibility_of(const resolve::Library& library,
                                                                       const std::string& distribution) const {
  const std::string name = library.file_name();
  const auto declares = [&](const std::string& glob) { return matches(glob, name) || matches(glob, library.name); };
  if (std::ranges::any_of(context_.options.preloaded, declares)) return Visibility::global;
  resolve::PythonLoadHints& load_hints = context_.load_hints();
  const bool is_own_module = library.distribution == distribution && library.is_own() && library.is_extension_module();
  if (is_own_module) return load_hints.loads_globally(distribution) ? Visibility::global : Visibility::not_loaded;
  const std::string loader = load_hints.evidence_of_load(distribution, library, name, {})
                                 ? distribution
                                 : load_hints.parent_that_loads(distribution, library, name);
  if (loader.empty()) return Visibility::not_loaded;
  return load_hints.loads_globally(loader) ? Visibility::global : Visibility::loaded;
}

const std::vector<GlobalScopeCandidates::Definer>& GlobalScopeCandidates::candidates_for(
    const std::string& distribution) {
  const auto [entry, inserted] = candidates_.try_emplace(distribution);
  std::vector<Definer>& candidates = entry->second;
  if (!inserted) return candidates;
  for (const resolve::LibraryPtr& library : context_.installation.all()) {
    const Visibility visibility = visibility_of(*library, distribution);
    if (visibility != Visibility::not_loaded || library->distribution == distribution)
      candidates.push_back({library, visibility});
  }
  // Loading a library with RTLD_GLOBAL also makes its dependencies global.
  for (std::size_t i = 0; i < candidates.size(); ++i) {
    const resolve::LibraryPtr library = candidates[i].library;
    const bool is_cheap = library->is_own() || context_.catalogue.is_loader_only(library->file_name());
    if (candidates[i].visibility != Visibility::global || !is_cheap || !library->is_valid_elf()) continue;
    for (const std::string& name : library->linkage().needed) {
      for (const std::string& location : context_.installation.locate(name)) {
        const resolve::LibraryPtr needed = context_.installation.at(location);
        const auto is_known = [&](const Definer& definer) {
          return definer.library == needed && definer.visibility == Visibility::global;
        };
        if (needed && std::ranges::none_of(candidates, is_known)) candidates.push_back({needed, Visibility::global});
      }
    }
  }
  std::ranges::stable_sort(candidates, {}, &Definer::visibility);
  return candidates;
}

bool GlobalScopeCandidates::may_be_global(const std::string& name, const resolve::Library& root) {
  if (root.elf_info().program) return false;
  resolve::PythonLoadHints& load_hints = context_.load_hints();
  if (load_hints.names(root.distribution, name) && load_hints.loads_globally(root.distribution)) return true;
  return std::ranges::any_of(candidates_for(root.distribution), [&](const Definer& definer) {
    const resolve::Library& library = *definer.library;
    return definer.visibility == Visibility::global && library.is_own() && contains(library.linkage().needed, name);
  });
}

std::optional<GlobalScopeCandidates::Definer> GlobalScopeCandidates::definer_of(const std::string& symbol,
                                                                                const resolve::Library& root,
                                                                                const std::string& within) {
  for (const Definer& definer : candidates_for(root.distribution)) {
    const resolve::Library& library = *definer.library;
    if (&library == &root || (!within.empty() && library.distribution != within)) continue;
    // Vendor libraries in other wheels are large, so read one only if the symbol has one of its prefixes.
    const Strings prefixes = context_.catalogue.symbol_prefixes(library.file_name());
    const bool has_known_prefix = elf::has_prefix(symbol, prefixes);
    if (library.origin == resolve::Origin::promised && has_known_prefix) return definer;
    if (!library.is_own() && context_.is_vendor_library(library.name) && !has_known_prefix) continue;
    if (library.is_valid_elf() && library.elf_info().exports.provides(symbol)) return definer;
  }
  return std::nullopt;
}

}  // namespace wheelfix::check
