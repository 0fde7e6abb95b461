// The cause of a failure in terms of what is installed, and the command that mends it.
#include "wheelfix/doctor/patient.hpp"
#include "wheelfix/policy/platform.hpp"

namespace wheelfix::doctor {
namespace {

using resolve::Edge;
using resolve::Library;
using resolve::LibraryPtr;
using resolve::Load;

std::string pip(const std::string& arguments) { return fmt::format("`pip install {}`", arguments); }

/// The requirement of one distribution on another, if the version that is installed does not meet it.
std::optional<std::string> broken_requirement(const Patient& patient, const Library& user, const std::string& other) {
  const wheel::Package* package = patient.installation.package(user.distribution);
  const wheel::Package* given = patient.installation.package(other);
  if (package == nullptr || given == nullptr) return std::nullopt;
  return package->requirement_unmet_by(*given, policy::arch_of(user.facts()));
}

/// A library of the environment with this name but for its major version.
LibraryPtr other_major(const Patient& patient, const std::string& name) {
  const std::size_t dot = name.find(".so.");
  if (dot == std::string::npos || is_glob(name)) return nullptr;
  for (const std::string& location : patient.installation.locate(name.substr(0, dot) + ".so.*")) {
    LibraryPtr library = patient.installation.at(location);
    if (library->is_sound() && library->linkage().soname != name && library->file_name() != name) return library;
  }
  return nullptr;
}

/// Whether a file of the distribution is built for that library, which makes the others variants.
bool has_user_of(const Patient& patient, const std::string& distribution, const Library& library) {
  return std::ranges::any_of(patient.installation.own(), [&](const LibraryPtr& it) {
    return it->distribution == distribution && contains(it->linkage().needed, library.file_name());
  });
}

/// A build that was made for another torch is told so first, since that is why it has the other CUDA.
std::optional<Remedy> for_broken_framework(const Patient& patient, const Library& root) {
  for (const gpu::Supplier& framework : patient.catalogue.distributions()) {
    const auto requirement = framework.imported ? broken_requirement(patient, root, framework.name) : std::nullopt;
    if (!requirement) continue;
    return Remedy{fmt::format("{} requires `{}`, but {} is installed", patient.describe(root.distribution),
                              *requirement, patient.describe(framework.name)),
                  fmt::format("{}, or install the release of {} that is for {}", pip(shell_word(*requirement)),
                              root.distribution, patient.describe(framework.name)),
                  true};
  }
  return std::nullopt;
}

std::optional<Remedy> for_gone(const Patient& patient, const std::string& name) {
  for (const auto& [file, owners] : patient.gone) {
    if (base_name(file) != name) continue;
    return Remedy{fmt::format("{} installed `{}`, which is gone", patient.describe(owners[0]), file),
                  fmt::format("`{}`", patient.reinstall(owners[0])), true};
  }
  return std::nullopt;
}

Remedy for_missing(const Patient& patient, const std::string& name, const Library& root) {
  if (std::optional<Remedy> remedy = for_gone(patient, name)) return *remedy;
  if (const Strings places = is_glob(name) ? Strings{} : patient.installation.locate(name); !places.empty()) {
    const LibraryPtr copy = patient.installation.at(places[0]);
    if (!copy->is_sound())
      return {fmt::format("`{}` is damaged", copy->name), fmt::format("`{}`", patient.reinstall(copy->distribution)),
              true};
    return {fmt::format("{} has it, out of reach", patient.describe(copy->distribution)),
            fmt::format("put {} on LD_LIBRARY_PATH", shell_word(copy->directory()))};
  }
  const auto suppliers = patient.catalogue.suppliers(name);
  const std::string supply = suppliers.empty() ? fmt::format("install the system's package that has `{}`", name)
                                               : pip(shell_word(suppliers[0]->name + suppliers[0]->versions));
  const LibraryPtr other = patient.catalogue.vendor(name) == nullptr ? nullptr : other_major(patient, name);
  if (!other || has_user_of(patient, root.distribution, *other)) return {"", supply};
  if (std::optional<Remedy> remedy = for_broken_framework(patient, root)) return *remedy;
  return {fmt::format("it is built for another major version than the `{}` of {}", other->file_name(),
                      patient.describe(other->distribution)),
          fmt::format("install a build of {} for that one, or {}", root.distribution, supply), true};
}

/// The load's way to the library that should have had the symbols: the one that the gate names, or else one whose
/// symbols start so, or else one of another distribution that the file lists.
const Edge* edge_to_culprit(const Patient& patient, const Finding& finding, const Load& load) {
  const Edge* by_prefix = nullptr;
  const Edge* of_another = nullptr;
  for (const Edge& edge : load.edges) {
    if (!edge.has_target() || edge.reason->kind == resolve::Reason::Kind::already_loaded) continue;
    const Library& library = load.library(edge.to);
    if (library.name == finding.library) return &edge;
    const Strings prefixes = patient.catalogue.symbol_prefixes(edge.name());
    const auto starts = [&](const std::string& it) { return finding.symbols.front().starts_with(it); };
    if (by_prefix == nullptr && !finding.symbols.empty() && std::ranges::any_of(prefixes, starts)) by_prefix = &edge;
    const Library& user = *edge.dependency->by;
    if (of_another == nullptr && user.name == finding.file && library.is_own() &&
        library.distribution != user.distribution && patient.catalogue.vendor(edge.name()) == nullptr)
      of_another = &edge;
  }
  return by_prefix == nullptr ? of_another : by_prefix;
}

Remedy for_machines_library(const Patient& patient, const Edge& edge) {
  const Library& library = *edge.dependency->answer.library;
  if (std::optional<Remedy> remedy = for_gone(patient, edge.name())) return *remedy;
  if (edge.reason->kind != resolve::Reason::Kind::environment) {
    return {fmt::format("this machine's `{}` is too old", edge.name()),
            "upgrade the system's package that has it, or put a newer one on LD_LIBRARY_PATH", true};
  }
  const std::string hides =
      is_captured(patient, edge)
          ? ", before the one of " + patient.describe(patient.installation.own_named(edge.name())[0]->distribution)
          : "";
  return {fmt::format("LD_LIBRARY_PATH leads to that `{}`{}", edge.name(), hides),
          fmt::format("`unset LD_LIBRARY_PATH`, or take {} out of it", shell_word(library.directory())), true};
}

Remedy for_symbols(const Patient& patient, const Finding& finding, const Load& load) {
  const Library& root = *load.root;
  const Edge* edge = edge_to_culprit(patient, finding, load);
  if (edge == nullptr)
    return {"", fmt::format("{}, or tell its authors", pip("--upgrade " + shell_word(root.distribution)))};
  const Library& library = load.library(edge->to);
  if (!library.is_own()) return for_machines_library(patient, *edge);
  if (const auto owners = patient.shared.find(library.name); owners != patient.shared.end()) {
    return {fmt::format("{} each installed `{}`, and the last one won", join(owners->second, " and "), library.name),
            "`pip uninstall` them all, and install only the one that is required", true};
  }
  if (library.distribution == root.distribution) return {"", fmt::format("`{}`", patient.reinstall(root.distribution))};
  if (const auto requirement = broken_requirement(patient, root, library.distribution)) {
    return {fmt::format("{} requires `{}`", patient.describe(root.distribution), *requirement),
            fmt::format("{}, or install the release of {} that is for {}", pip(shell_word(*requirement)),
                        root.distribution, patient.describe(library.distribution)),
            true};
  }
  return {
      fmt::format("{} does not fit {}", patient.describe(root.distribution), patient.describe(library.distribution)),
      fmt::format("install releases that were built for each other, such as the newest with {}; or rebuild {}",
                  pip(fmt::format("--upgrade {} {}", shell_word(root.distribution), shell_word(library.distribution))),
                  root.distribution),
      true};
}

}  // namespace

bool is_captured(const Patient& patient, const Edge& edge) {
  return edge.reason->kind == resolve::Reason::Kind::environment && edge.has_target() &&
         edge.kind() != resolve::DependencyKind::platform && !edge.dependency->answer.library->is_own() &&
         !patient.installation.own_named(edge.name()).empty();
}

Remedy find_remedy(const Patient& patient, const Finding& finding, const Load& load) {
  const Library& root = *load.root;
  if (finding.rule == Rule::unresolved) return for_missing(patient, finding.library, root);
  if (finding.rule == Rule::companion) return for_missing(patient, finding.cause, root);
  if (finding.rule == Rule::symbol) return for_symbols(patient, finding, load);
  if (finding.rule == Rule::cuda_version)
    return {"", fmt::format("install a build of {} for the CUDA version of the rest", root.distribution)};
  if (finding.rule == Rule::execstack) {
    return {"", fmt::format("`wheelfix --clear-execstack --only {} {}`", shell_word(finding.file),
                            shell_word(patient.tree().path()))};
  }
  if (finding.rule == Rule::static_tls)
    return {"", "put it in LD_PRELOAD, or raise `glibc.rtld.optional_static_tls` in GLIBC_TUNABLES"};
  return {"", fmt::format("`{}`", patient.reinstall(root.distribution))};
}

}  // namespace wheelfix::doctor
