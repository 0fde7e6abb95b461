#include "doctor/remedies.hpp"

#include "wheelfix/check/causes.hpp"
#include "wheelfix/check/check.hpp"
#include "wheelfix/check/unseen.hpp"
#include "wheelfix/elf/names.hpp"
#include "wheelfix/policy/policy.hpp"
#include "wheelfix/python/names.hpp"
#include "wheelfix/tree/site_packages.hpp"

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
  const LibraryName parts(name);
  if (parts.version.empty() || is_glob(name)) return nullptr;
  for (const std::string& location : known.installation.locate(parts.stem + ".so.*")) {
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
    const std::string cause = fmt::format("{} is a build without it, such as one for the CPU", framework);
    if (const std::string command = known.installer.replace_with_conda(root.distribution, it->name); !command.empty())
      return Remedy{cause, fmt::format("{}, or install the build of {} for your GPU", command, it->name)};
    return Remedy{cause, fmt::format("{}, or install the build of {} for {}",
                                     known.installer.replace_with_usual(it->name), root.distribution, framework)};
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
    // A project that was built here is likely to have been built against another release of the library.
    const std::string rebuild = known.installer.rebuild(root.distribution);
    if (!rebuild.empty() && !check::known_causes().packages.contains(name))
      return fmt::format("{}, or {}", rebuild, known.installer.install_on_system(name));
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
            fmt::format("`export LD_LIBRARY_PATH={}${{LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}}`",
                        shell_word(copy->directory()))};
  }
  if (std::optional<Remedy> remedy = for_lesser_framework(known, name, root)) return *remedy;
  const std::string supply = how_to_supply(known, name, root);
  const LibraryPtr other = known.catalogue.vendor(name) == nullptr ? nullptr : other_major(known, name);
  if (!other || has_user_of(known, root.distribution, *other)) return {"", supply};
  if (std::optional<Remedy> remedy = for_broken_framework(known, root)) return *remedy;
  return {fmt::format("it is built for another major version than the `{}` of {}", other->file_name(),
                      known.installation.describe(other->distribution)),
          fmt::format("{}, or install a build of {} for that one", supply, root.distribution), true};
}

/// Whether LD_LIBRARY_PATH led to a library, where the file that needs it would have found another without.
bool is_diverted(const Remedies& known, const Edge& edge) {
  if (edge.reason->kind != resolve::Reason::Kind::environment || edge.kind() == resolve::DependencyKind::platform)
    return false;
  const Library& user = *edge.dependency->by;
  Strings copies = known.machine.copies_of(edge.name());
  for (const std::string& entry : words(user.linkage().search_path(), ":"))
    copies.push_back(resolve::expand_origin(entry, user.directory()) + "/" + edge.name());
  const Root& root = known.machine.root;
  const std::string taken = root.real_path(edge.dependency->answer.library->location);
  return std::ranges::any_of(copies,
                             [&](const std::string& it) { return root.is_file(it) && root.real_path(it) != taken; });
}

/// By the catalogue, or by its name, as `libtvm_ffi.so` does `tvm::ffi::Any`.
bool seems_to_own(const Remedies& known, const std::string& library, const std::string& symbol) {
  constexpr std::size_t kShortestName = 5;
  const Strings prefixes = known.catalogue.symbol_prefixes(library);
  if (!prefixes.empty()) return std::ranges::any_of(prefixes, [&](const auto& it) { return symbol.starts_with(it); });
  const std::string name = check::bare_name(library);
  return name.size() >= kShortestName && join(words(lower(elf::owner_of(symbol)), "_:"), "").starts_with(name);
}

/// The load's way to the library that should have had the symbols: the one that the gate names, or else one whose
/// symbols start so, or else one of another distribution that the file lists, or else one that stands in another's
/// place.
const Edge* edge_to_culprit(const Remedies& known, const Finding& finding, const Load& load) {
  const Edge* by_prefix = nullptr;
  const Edge* of_another = nullptr;
  for (const Edge& edge : load.edges) {
    if (!edge.has_target() || edge.reason->kind == resolve::Reason::Kind::already_loaded) continue;
    const Library& library = load.library(edge.to);
    if (library.name == finding.library) return &edge;
    if (by_prefix == nullptr && !finding.symbols.empty() && library.name != finding.file &&
        seems_to_own(known, edge.name(), finding.symbols.front()))
      by_prefix = &edge;
    const Library& user = *edge.dependency->by;
    if (of_another == nullptr && user.name == finding.file && library.is_own() &&
        library.distribution != user.distribution && known.catalogue.vendor(edge.name()) == nullptr)
      of_another = &edge;
  }
  if (by_prefix != nullptr || of_another != nullptr) return by_prefix == nullptr ? of_another : by_prefix;
  const auto hides_own = [&](const Edge& it) {
    if (it.dependency->by->name == finding.file && is_diverted(known, it)) return true;
    return it.reason->kind == resolve::Reason::Kind::at_start && !known.installation.own_named(it.name()).empty();
  };
  const auto hiding = std::ranges::find_if(load.edges, hides_own);
  return hiding == load.edges.end() ? nullptr : &*hiding;
}

std::string take_out_of_preloads(const Machine& machine, const Library& library) {
  Strings others = machine.preloads;
  std::erase_if(others, [&](const std::string& it) { return base_name(it) == library.file_name(); });
  if (others.size() == machine.preloads.size()) return "take the library that loads it out of LD_PRELOAD";
  return others.empty() ? "`unset LD_PRELOAD`" : fmt::format("`export LD_PRELOAD={}`", shell_word(join(others, ":")));
}

/// Whether the file that lies there is the one that this distribution's RECORD lists, to judge by its size.
bool has_written_last(const Remedies& known, const std::string& owner, const std::string& file) {
  const resolve::Distribution& distribution = *known.installation.distribution(owner);
  const tree::FilePtr there = distribution.tree.find(file);
  const auto is_it = [&](const Strings& row) {
    return there && row.size() > 2 && row[0] == file && parse_number(row[2]) == there->size();
  };
  return std::ranges::any_of(
      tree::InstalledDist(distribution.package->path, known.machine.root).record_rows_named(base_name(file)), is_it);
}

bool is_required(const Remedies& known, const std::string& name) {
  return std::ranges::any_of(known.installation.distributions(), [&](const resolve::Distribution& it) {
    if (it.package == nullptr) return false;
    const std::string arch = it.libraries.empty() ? "" : policy::arch_of(it.libraries[0]->facts());
    return std::ranges::any_of(it.package->requirements(arch), [&](const wheel::Requirement& requirement) {
      return requirement.name == name ||
             std::ranges::count(resolve::supplied_by(requirement, known.catalogue), name, &gpu::Supplier::name) != 0;
    });
  });
}

/// Of distributions that each installed a file, keeps one that is required, and of those one whose file was lost.
std::string for_shared_file(const Remedies& known, const Strings& owners, const std::string& file) {
  const std::string& kept = *std::ranges::max_element(owners, {}, [&](const std::string& it) {
    return std::pair(is_required(known, it), !has_written_last(known, it, file));
  });
  return fmt::format("{}, to keep only {}", known.installer.keep_only(kept, owners), kept);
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
                           : take_out_of_preloads(known.machine, library),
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
          check::take_off_library_path(known.machine, library.directory()), true};
}

Remedy for_symbols(const Remedies& known, const Finding& finding, const Load& load) {
  const Library& root = *load.root;
  const Edge* edge = edge_to_culprit(known, finding, load);
  if (const std::string rebuild = known.installer.rebuild(root.distribution); edge == nullptr && !rebuild.empty())
    return {"", rebuild};
  if (edge == nullptr)
    return {"", fmt::format("{}, or tell its authors", known.installer.install({root.distribution}, "--upgrade"))};
  const Library& library = load.library(edge->to);
  if (!library.is_own()) return for_machines_library(known, *edge);
  if (const Strings owners = known.installation.owners_of(library.location); owners.size() > 1) {
    return {fmt::format("{} each installed `{}`, and the last one won", join(owners, " and "), library.name),
            for_shared_file(known, owners, library.name), true};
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
      fmt::format("{}, or install other releases that were built for each other, or rebuild {}",
                  known.installer.install({root.distribution, library.distribution}, "--upgrade"), root.distribution),
      true};
}

/// For a file of the machine's that is no library, and at which the loader gives up.
std::optional<Remedy> for_obstacle(const Remedies& known, const Finding& finding, const Load& load) {
  for (const Edge& edge : load.edges) {
    if (edge.name() != finding.library || edge.reason->kind != resolve::Reason::Kind::not_a_library) continue;
    const std::string& path = edge.reason->detail;
    const auto holds_it = [&](const PathEntry& it) { return path == it.directory + "/" + edge.name(); };
    if (std::ranges::any_of(known.machine.library_path, holds_it))
      return Remedy{"", check::take_off_library_path(known.machine, directory_of(path)), true};
  }
  return std::nullopt;
}

const Library& library_named(const Load& load, const std::string& file) {
  const auto node = std::ranges::find_if(load.nodes, [&](const resolve::Node& it) { return it.library->name == file; });
  return node == load.nodes.end() ? *load.root : *node->library;
}

/// No RECORD lists it, and it hides a build of the same module that one does. No installer would remove it.
bool is_leftover(const Remedies& known, const Library& root) {
  const resolve::Distribution& owner = known.installation.distribution_of(root);
  if (!owner.is_unrecorded(root.name)) return false;
  const auto is_listed = [&](const resolve::InstalledFile& it) {
    return it.distribution->site == owner.site && !it.distribution->is_unrecorded(it.name());
  };
  return std::ranges::any_of(known.installation.modules().find(python::module_name_of(owner.path_of(root.name))),
                             is_listed);
}

/// Going back to the older generation comes first, unless something that is installed requires the newer.
std::string for_generation(const Remedies& known, const std::string& older, const std::string& distribution) {
  // The system's packages have names of their own, and are not pip's to upgrade.
  if (known.installation.distribution(distribution)->site.starts_with("/usr/lib"))
    return known.installer.install({older});
  const std::string upgrade = known.installer.install({distribution}, "--upgrade");
  const std::optional<wheel::Requirement> wanted = wheel::Requirement::parse(older);
  for (const resolve::Distribution& it : known.installation.distributions()) {
    if (!wanted || it.package == nullptr || it.libraries.empty()) continue;
    for (const wheel::Requirement& other : it.package->requirements(policy::arch_of(it.libraries[0]->facts()))) {
      if (other.name == wanted->name && other.marker.empty() &&
          !resolve::versions_meet(other.versions, wanted->versions))
        return fmt::format("{}, since {} requires `{}{}`", upgrade, it.name, other.name, other.versions);
    }
  }
  return fmt::format("{}, or {}", known.installer.install({older}), upgrade);
}

}  // namespace

Remedies::Remedies(const resolve::Installation& whole, const gpu::Catalogue& known, const tree::Interpreter& python,
                   const Machine& host)
    : installation(whole), catalogue(known), machine(host), installer(whole, python, host.root) {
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
  if (finding.file == root.name && finding.severity == Severity::error && is_leftover(*this, root))
    return {"it is a leftover, which hides the installed module", fmt::format("`rm {}`", shell_word(root.location)),
            true};
  switch (finding.rule) {
    case Rule::unresolved:
      if (const std::optional<Remedy> remedy = for_obstacle(*this, finding, load)) return *remedy;
      return for_missing(*this, finding.subjects.at(0), root);
    case Rule::companion:
      return for_missing(*this, finding.subjects.at(0), root);
    case Rule::symbol:
      return for_symbols(*this, finding, load);
    case Rule::cuda_version:
      return {"", fmt::format("install a build of {} for the CUDA version of the rest", root.distribution)};
    case Rule::execstack:
      return {"", fmt::format("`wheelfix --clear-execstack --only {} {}`", shell_word(finding.file),
                              shell_word(installation.distribution_of(root).tree.path()))};
    case Rule::symlink:
      return {"", installer.reinstall_without_links(library_named(load, finding.file).distribution), true};
    case Rule::stub:
      return {"", installer.reinstall(library_named(load, finding.file).distribution)};
    case Rule::driver:
      return {"", finding.hint, true};
    case Rule::sanitizer:
    case Rule::import_order:
      return {"", finding.hint};
    case Rule::static_tls:
      return {"", fmt::format("`export LD_PRELOAD={}`, or raise `glibc.rtld.optional_static_tls` in GLIBC_TUNABLES",
                              shell_word(library_named(load, finding.file).location))};
    default:
      return {"", installer.reinstall(root.distribution)};
  }
}

std::string Remedies::for_distribution(const Finding& finding, const std::string& distribution) const {
  switch (finding.rule) {
    case Rule::record:
    case Rule::stub:
      return installer.reinstall(distribution);
    case Rule::module:
      return finding.severity == Severity::error ? installer.reinstall(distribution) : finding.hint;
    case Rule::gpu_arch:
      return fmt::format("install a build of {} that has code for this GPU", distribution);
    case Rule::numpy_abi:
      return for_generation(*this, finding.subjects.at(0), distribution);
    case Rule::unresolved:
    case Rule::compiler:
      return installer.install_on_system(finding.subjects.at(0));
    case Rule::requirement:
      if (!finding.library.empty()) return installer.install(finding.subjects);
      return for_shared_file(*this, finding.subjects, finding.file);
    default:
      return finding.hint;
  }
}

}  // namespace wheelfix::doctor
