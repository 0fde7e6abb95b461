#include "wheelfix/doctor/remedies.hpp"

#include "wheelfix/check/causes.hpp"
#include "wheelfix/check/rules.hpp"
#include "wheelfix/policy/platform.hpp"

namespace wheelfix::doctor {
namespace {

using resolve::Edge;
using resolve::Library;
using resolve::LibraryPtr;
using resolve::Load;

/// The requirement of one distribution on another, if the version that is installed does not meet it.
std::optional<std::string> broken_requirement(const Remedies& known, const Library& user, const std::string& other) {
  const wheel::Package* package = known.installation.package(user.distribution);
  const wheel::Package* given = known.installation.package(other);
  if (package == nullptr || given == nullptr) return std::nullopt;
  return package->requirement_unmet_by(*given, policy::arch_of(user.facts()));
}

/// A library of the environment with this name but for its major version.
LibraryPtr other_major(const Remedies& known, const std::string& name) {
  const std::size_t dot = name.find(".so.");
  if (dot == std::string::npos || is_glob(name)) return nullptr;
  for (const std::string& location : known.installation.locate(name.substr(0, dot) + ".so.*")) {
    LibraryPtr library = known.installation.at(location);
    if (library->is_sound() && library->linkage().soname != name && library->file_name() != name) return library;
  }
  return nullptr;
}

/// Whether a file of the distribution is built for that library, which makes the others variants.
bool has_user_of(const Remedies& known, const std::string& distribution, const Library& library) {
  return std::ranges::any_of(known.installation.distribution(distribution)->libraries,
                             [&](const LibraryPtr& it) { return contains(it->linkage().needed, library.file_name()); });
}

/// A build that was made for another torch is told so first, since that is why it has the other CUDA.
std::optional<Remedy> for_broken_framework(const Remedies& known, const Library& root) {
  for (const gpu::Supplier& framework : known.catalogue.all_suppliers()) {
    const auto requirement = framework.imported ? broken_requirement(known, root, framework.name) : std::nullopt;
    if (!requirement) continue;
    return Remedy{
        fmt::format("{} requires `{}`, but {} is installed", known.installation.describe(root.distribution),
                    *requirement, known.installation.describe(framework.name)),
        fmt::format("{}, or install the release of {} that is for {}", known.installer.install({*requirement}),
                    root.distribution, known.installation.describe(framework.name)),
        true};
  }
  return std::nullopt;
}

/// A framework's build for the CPU has only some of its libraries.
std::optional<Remedy> for_lesser_framework(const Remedies& known, const std::string& name, const Library& root) {
  for (const gpu::Supplier* it : known.catalogue.suppliers(name)) {
    if (!it->imported || known.installation.package(it->name) == nullptr) continue;
    const std::string framework = known.installation.describe(it->name);
    return Remedy{fmt::format("{} is a build without it, such as one for the CPU", framework),
                  fmt::format("install the build of {} for your GPU, or the build of {} for {}", it->name,
                              root.distribution, framework)};
  }
  return std::nullopt;
}

/// The requirement, as an installed distribution has it, that brings one of these. The root's own comes first.
std::optional<std::string> pinned_requirement(const Remedies& known, const resolve::Promises& suppliers,
                                              const Library& root) {
  std::vector<const wheel::Package*> packages{known.installation.package(root.distribution)};
  for (const gpu::Supplier& it : known.catalogue.all_suppliers()) {
    if (it.imported) packages.push_back(known.installation.package(it.name));
  }
  std::erase(packages, nullptr);
  for (const wheel::Package* package : packages) {
    for (const wheel::Requirement& it : package->requirements(policy::arch_of(root.facts()))) {
      for (const gpu::Supplier* supplier : resolve::supplied_by(it, known.catalogue)) {
        if (contains(suppliers, supplier))
          return it.name + (it.name == supplier->name ? "" : "[" + supplier->toolkit_extra + "]") + it.versions;
      }
    }
  }
  return std::nullopt;
}

std::string how_to_supply(const Remedies& known, const std::string& name, const Library& root) {
  if (std::string command = known.installer.restore_with_conda(root.distribution, name); !command.empty())
    return command;
  resolve::Promises suppliers = known.catalogue.suppliers(name);
  if (suppliers.empty()) {
    const auto& headless = check::known_causes().headless;
    const std::string system = known.installer.install_on_system(name);
    return headless.contains(root.distribution)
               ? fmt::format("{}, or install {} instead", system, headless.at(root.distribution))
               : system;
  }
  if (const std::optional<std::string> pinned = pinned_requirement(known, suppliers, root))
    return known.installer.install({*pinned});
  const gpu::CudaMajors majors = known.catalogue.common_cuda_majors(root.linkage().needed).value_or(gpu::CudaMajors{});
  std::ranges::stable_partition(suppliers, [&](const gpu::Supplier* it) { return majors.contains(it->cuda); });
  return known.installer.install({suppliers[0]->name + suppliers[0]->versions});
}

Remedy for_missing(const Remedies& known, const std::string& name, const Library& root) {
  if (std::optional<Remedy> remedy = known.for_gone(name)) return *remedy;
  if (const Strings places = is_glob(name) ? Strings{} : known.installation.locate(name); !places.empty()) {
    const LibraryPtr copy = known.installation.at(places[0]);
    if (!copy->is_sound())
      return {fmt::format("`{}` is damaged", copy->name), known.installer.reinstall(copy->distribution), true};
    return {fmt::format("{} has it, out of reach", known.installation.describe(copy->distribution)),
            fmt::format("put {} on LD_LIBRARY_PATH", shell_word(copy->directory()))};
  }
  if (std::optional<Remedy> remedy = for_lesser_framework(known, name, root)) return *remedy;
  const std::string supply = how_to_supply(known, name, root);
  const LibraryPtr other = known.catalogue.vendor(name) == nullptr ? nullptr : other_major(known, name);
  if (!other || has_user_of(known, root.distribution, *other)) return {"", supply};
  if (std::optional<Remedy> remedy = for_broken_framework(known, root)) return *remedy;
  return {fmt::format("it is built for another major version than the `{}` of {}", other->file_name(),
                      known.installation.describe(other->distribution)),
          fmt::format("install a build of {} for that one, or {}", root.distribution, supply), true};
}

/// The load's way to the library that should have had the symbols: the one that the gate names, or else one whose
/// symbols start so, or else one of another distribution that the file lists.
const Edge* edge_to_culprit(const Remedies& known, const Finding& finding, const Load& load) {
  const Edge* by_prefix = nullptr;
  const Edge* of_another = nullptr;
  for (const Edge& edge : load.edges) {
    if (!edge.has_target() || edge.reason->kind == resolve::Reason::Kind::already_loaded) continue;
    const Library& library = load.library(edge.to);
    if (library.name == finding.library) return &edge;
    const Strings prefixes = known.catalogue.symbol_prefixes(edge.name());
    const auto starts = [&](const std::string& it) { return finding.symbols.front().starts_with(it); };
    if (by_prefix == nullptr && !finding.symbols.empty() && std::ranges::any_of(prefixes, starts)) by_prefix = &edge;
    const Library& user = *edge.dependency->by;
    if (of_another == nullptr && user.name == finding.file && library.is_own() &&
        library.distribution != user.distribution && known.catalogue.vendor(edge.name()) == nullptr)
      of_another = &edge;
  }
  if (by_prefix != nullptr || of_another != nullptr) return by_prefix == nullptr ? of_another : by_prefix;
  const auto hides_own = [&](const Edge& it) {
    return it.reason->kind == resolve::Reason::Kind::at_start && !known.installation.own_named(it.name()).empty();
  };
  const auto hiding = std::ranges::find_if(load.edges, hides_own);
  return hiding == load.edges.end() ? nullptr : &*hiding;
}

Remedy for_machines_library(const Remedies& known, const Edge& edge) {
  const Library& library = *edge.dependency->answer.library;
  if (std::optional<Remedy> remedy = known.for_gone(edge.name())) return *remedy;
  if (std::string command = known.installer.update_with_conda(edge.dependency->answer.library); !command.empty())
    return {fmt::format("the prefix's own `{}` is too old", edge.name()), command, true};
  if (edge.reason->kind == resolve::Reason::Kind::at_start) {
    const std::string& by = edge.reason->detail;
    return {fmt::format("`{}` is {}", library.name, edge.reason->text()),
            by == "Python" ? "use a Python that is not linked with that library, or a build of the package that gives "
                             "its copy a name of its own"
                           : "take that library out of LD_PRELOAD",
            true};
  }
  if (edge.reason->kind != resolve::Reason::Kind::environment) {
    return {fmt::format("this machine's `{}` is too old", edge.name()),
            "upgrade the system's package that has it, or put a newer one on LD_LIBRARY_PATH", true};
  }
  const std::string hides =
      check::is_captured(known.installation, edge)
          ? ", before the one of " +
                known.installation.describe(known.installation.own_named(edge.name())[0]->distribution)
          : "";
  return {fmt::format("LD_LIBRARY_PATH leads to that `{}`{}", edge.name(), hides),
          fmt::format("`unset LD_LIBRARY_PATH`, or take {} out of it", shell_word(library.directory())), true};
}

Remedy for_symbols(const Remedies& known, const Finding& finding, const Load& load) {
  const Library& root = *load.root;
  const Edge* edge = edge_to_culprit(known, finding, load);
  if (edge == nullptr)
    return {"", fmt::format("{}, or tell its authors", known.installer.install({root.distribution}, "--upgrade"))};
  const Library& library = load.library(edge->to);
  if (!library.is_own()) return for_machines_library(known, *edge);
  if (const Strings owners = known.installation.owners_of(library.location); owners.size() > 1) {
    return {fmt::format("{} each installed `{}`, and the last one won", join(owners, " and "), library.name),
            known.installer.uninstall(owners) + ", and install only the one that is required", true};
  }
  if (library.distribution == root.distribution) return {"", known.installer.reinstall(root.distribution)};
  if (const auto requirement = broken_requirement(known, root, library.distribution)) {
    return {fmt::format("{} requires `{}`", known.installation.describe(root.distribution), *requirement),
            fmt::format("{}, or install the release of {} that is for {}", known.installer.install({*requirement}),
                        root.distribution, known.installation.describe(library.distribution)),
            true};
  }
  return {
      fmt::format("{} does not fit {}", known.installation.describe(root.distribution),
                  known.installation.describe(library.distribution)),
      fmt::format("install releases that were built for each other, such as the newest with {}; or rebuild {}",
                  known.installer.install({root.distribution, library.distribution}, "--upgrade"), root.distribution),
      true};
}

}  // namespace

Remedies::Remedies(const resolve::Installation& whole, const gpu::Catalogue& known, const tree::Interpreter& python,
                   const Root& root)
    : installation(whole), catalogue(known), installer(whole, python, root) {
  for (const resolve::Distribution& distribution : installation.distributions()) {
    for (const std::string& file : distribution.gone) gone_.try_emplace(base_name(file), distribution.name, file);
  }
}

std::optional<Remedy> Remedies::for_gone(const std::string& name) const {
  const auto found = gone_.find(name);
  if (found == gone_.end()) return std::nullopt;
  const auto& [owner, file] = found->second;
  return Remedy{fmt::format("{} installed `{}`, which is gone", installation.describe(owner), file),
                installer.reinstall(owner), true};
}

Remedy Remedies::for_load(const Finding& finding, const Load& load) const {
  const Library& root = *load.root;
  switch (finding.rule) {
    case Rule::unresolved:
    case Rule::companion:
      return for_missing(*this, finding.subjects.at(0), root);
    case Rule::symbol:
      return for_symbols(*this, finding, load);
    case Rule::cuda_version:
      return {"", fmt::format("install a build of {} for the CUDA version of the rest", root.distribution)};
    case Rule::execstack:
      return {"", fmt::format("`wheelfix --clear-execstack --only {} {}`", shell_word(finding.file),
                              shell_word(installation.distribution(root.distribution)->tree.path()))};
    case Rule::driver:
      return {"", finding.hint, true};
    case Rule::sanitizer:
    case Rule::import_order:
      return {"", finding.hint};
    case Rule::static_tls:
      return {"", "put it in LD_PRELOAD, or raise `glibc.rtld.optional_static_tls` in GLIBC_TUNABLES"};
    default:
      return {"", installer.reinstall(root.distribution)};
  }
}

std::string Remedies::for_distribution(const Finding& finding, const std::string& distribution) const {
  switch (finding.rule) {
    case Rule::record:
      return installer.reinstall(distribution);
    case Rule::module:
      return finding.severity == Severity::error ? installer.reinstall(distribution) : finding.hint;
    case Rule::gpu_arch:
      return fmt::format("install a build of {} that has code for this GPU", distribution);
    case Rule::numpy_abi:
      return fmt::format("{}, or {}", installer.install(finding.subjects),
                         installer.install({distribution}, "--upgrade"));
    case Rule::requirement:
      if (!finding.library.empty()) return installer.install(finding.subjects);
      return installer.uninstall(finding.subjects) + ", and install only the one that is required";
    default:
      return finding.hint;
  }
}

}  // namespace wheelfix::doctor
