#include "doctor/fixes.hpp"

#include "wheelfix/check/causes.hpp"
#include "wheelfix/check/check.hpp"
#include "wheelfix/policy/policy.hpp"
#include "wheelfix/tree/site_packages.hpp"

namespace wheelfix::doctor {
namespace {

using resolve::Edge;
using resolve::Library;
using resolve::LibraryPtr;
using resolve::Load;

/// The requirement of one distribution on another, if the version that is installed does not meet it.
std::optional<std::string> broken_requirement(const Fixes& context, const Library& user, const std::string& other) {
  const wheel::Package* package = context.installation.package(user.distribution);
  const wheel::Package* installed = context.installation.package(other);
  if (package == nullptr || installed == nullptr) return std::nullopt;
  return package->requirement_unmet_by(*installed, policy::arch_of(user.elf_info()));
}

/// A build that was made for another torch is told so first, since that is why it has the other CUDA.
std::optional<Fix> for_broken_framework(const Fixes& context, const Library& root) {
  for (const gpu::Provider& framework : context.catalogue.all_providers()) {
    const auto requirement = framework.imported ? broken_requirement(context, root, framework.name) : std::nullopt;
    if (!requirement) continue;
    return Fix{fmt::format("{} requires `{}`, but {} is installed", context.installation.describe(root.distribution),
                           *requirement, context.installation.describe(framework.name)),
               fmt::format("{}, or install the release of {} that is for {}", context.installer.install({*requirement}),
                           root.distribution, context.installation.describe(framework.name))};
  }
  return std::nullopt;
}

/// A framework's build for the CPU has only some of its libraries.
Fix for_cpu_build(const Fixes& context, const std::string& name, const Library& root) {
  const std::string framework = context.installation.describe(name);
  const std::string cause = fmt::format("{} is a build without it, such as one for the CPU", framework);
  if (const std::string command = context.installer.replace_with_conda(root.distribution, name); !command.empty())
    return {cause, fmt::format("{}, or install the build of {} for your GPU", command, name)};
  return {cause, fmt::format("{}, or install the build of {} for {}", context.installer.replace_local_version(name),
                             root.distribution, framework)};
}

/// The requirement, as an installed distribution has it, that brings one of these. The root's own comes first.
std::optional<std::string> pinned_requirement(const Fixes& context, const resolve::CatalogueProviders& providers,
                                              const Library& root) {
  std::vector<const wheel::Package*> packages{context.installation.package(root.distribution)};
  for (const gpu::Provider& provider : context.catalogue.all_providers()) {
    if (provider.imported) packages.push_back(context.installation.package(provider.name));
  }
  std::erase(packages, nullptr);
  for (const wheel::Package* package : packages) {
    for (const wheel::Requirement& requirement : package->requirements(policy::arch_of(root.elf_info()))) {
      for (const gpu::Provider* provider : resolve::providers_required_by(requirement, context.catalogue)) {
        if (contains(providers, provider))
          return requirement.name + (requirement.name == provider->name ? "" : "[" + provider->toolkit_extra + "]") +
                 requirement.versions;
      }
    }
  }
  return std::nullopt;
}

std::string hints_to_install(const Fixes& context, const std::string& name, const Library& root) {
  if (std::string command = context.installer.restore_with_conda(root.distribution, name); !command.empty())
    return command;
  resolve::CatalogueProviders providers = context.catalogue.providers(name);
  if (providers.empty()) {
    // A project that was built here is likely to have been built against another release of the library.
    const std::string rebuild = context.installer.rebuild(root.distribution);
    if (!rebuild.empty() && !check::known_causes().packages.contains(name))
      return fmt::format("{}, or {}", rebuild, context.installer.install_on_system(name));
    const auto& headless = check::known_causes().headless;
    const std::string system = context.installer.install_on_system(name);
    return headless.contains(root.distribution)
               ? fmt::format("{}, or install {} instead", system, headless.at(root.distribution))
               : system;
  }
  if (const std::optional<std::string> pinned = pinned_requirement(context, providers, root))
    return context.installer.install({*pinned});
  const gpu::CudaMajors majors =
      context.catalogue.common_cuda_majors(root.linkage().needed).value_or(gpu::CudaMajors{});
  std::ranges::stable_partition(providers,
                                [&](const gpu::Provider* provider) { return majors.contains(provider->cuda); });
  return context.installer.install({providers[0]->name + providers[0]->versions});
}

Fix for_other_major(const Fixes& context, const std::string& name, const Library& installed, const Library& root) {
  if (std::optional<Fix> fix = for_broken_framework(context, root)) return *fix;
  return {fmt::format("it is built for another major version than the `{}` of {}", installed.file_name(),
                      context.installation.describe(installed.distribution)),
          fmt::format("{}, or install a build of {} for that one", hints_to_install(context, name, root),
                      root.distribution)};
}

std::string remove_from_preloads(const System& system, const Library& library) {
  Strings others = system.preloads;
  std::erase_if(others, [&](const std::string& preload) { return base_name(preload) == library.file_name(); });
  if (others.size() == system.preloads.size()) return "take the library that loads it out of LD_PRELOAD";
  return others.empty() ? "`unset LD_PRELOAD`" : fmt::format("`export LD_PRELOAD={}`", shell_word(join(others, ":")));
}

/// Whether the file that lies there is the one that this distribution's RECORD lists, to judge by its size.
bool has_written_last(const Fixes& context, const std::string& owner, const std::string& file) {
  const resolve::Distribution& distribution = *context.installation.distribution(owner);
  const tree::FilePtr on_disk = distribution.tree.find(file);
  const auto matches_disk = [&](const Strings& row) {
    return on_disk && row.size() > 2 && row[0] == file && parse_number(row[2]) == on_disk->size();
  };
  return std::ranges::any_of(
      tree::InstalledDist(distribution.package->path, context.system.root).record_rows_named(base_name(file)),
      matches_disk);
}

bool is_required(const Fixes& context, const std::string& name) {
  return std::ranges::any_of(context.installation.distributions(), [&](const resolve::Distribution& distribution) {
    if (distribution.package == nullptr) return false;
    const std::string arch =
        distribution.libraries.empty() ? "" : policy::arch_of(distribution.libraries[0]->elf_info());
    return std::ranges::any_of(distribution.package->requirements(arch), [&](const wheel::Requirement& requirement) {
      return requirement.name == name ||
             std::ranges::count(resolve::providers_required_by(requirement, context.catalogue), name,
                                &gpu::Provider::name) != 0;
    });
  });
}

/// Of distributions that each installed a file, keeps one that is required, and of those one whose file was lost.
std::string for_shared_file(const Fixes& context, const Strings& owners, const std::string& file) {
  const std::string& kept = *std::ranges::max_element(owners, {}, [&](const std::string& owner) {
    return std::pair(is_required(context, owner), !has_written_last(context, owner, file));
  });
  return fmt::format("{}, to keep only {}", context.installer.keep_only(kept, owners), kept);
}

Fix for_system_library(const Fixes& context, const Edge& edge) {
  const Library& library = *edge.dependency->resolution.library;
  if (std::string command = context.installer.update_with_conda(edge.dependency->resolution.library); !command.empty())
    return {fmt::format("the prefix's own `{}` is too old", edge.name()), command};
  if (edge.reason->kind == resolve::Reason::Kind::at_start) {
    const std::string& by = edge.reason->detail;
    return {fmt::format("`{}` is {}", library.name, edge.reason->text()),
            by == "Python" ? "use a Python that is not linked with that library, or a build of the package that gives "
                             "its copy a name of its own"
                           : remove_from_preloads(context.system, library)};
  }
  if (edge.reason->kind != resolve::Reason::Kind::environment) {
    return {fmt::format("this machine's `{}` is too old", edge.name()),
            "upgrade the system's package that has it, or put a newer one on LD_LIBRARY_PATH"};
  }
  const std::string hides =
      check::is_captured(context.installation, edge)
          ? ", before the one of " +
                context.installation.describe(context.installation.own_named(edge.name())[0]->distribution)
          : "";
  return {fmt::format("LD_LIBRARY_PATH leads to that `{}`{}", edge.name(), hides),
          check::take_off_library_path(context.system, library.directory())};
}

Fix for_other_distribution(const Fixes& context, const Library& library, const Library& root) {
  if (const auto requirement = broken_requirement(context, root, library.distribution)) {
    return {fmt::format("{} requires `{}`", context.installation.describe(root.distribution), *requirement),
            fmt::format("{}, or install the release of {} that is for {}", context.installer.install({*requirement}),
                        root.distribution, context.installation.describe(library.distribution))};
  }
  return {fmt::format("{} does not fit {}", context.installation.describe(root.distribution),
                      context.installation.describe(library.distribution)),
          fmt::format("{}, or install other releases that were built for each other, or rebuild {}",
                      context.installer.install({root.distribution, library.distribution}, "--upgrade"),
                      root.distribution)};
}

const Library& library_named(const Load& load, const std::string& file) {
  const auto node =
      std::ranges::find_if(load.nodes, [&](const resolve::Node& other) { return other.library->name == file; });
  return node == load.nodes.end() ? *load.root : *node->library;
}

/// Going back to the older generation comes first, unless something that is installed requires the newer.
std::string for_major_version_conflict(const Fixes& context, const std::string& older,
                                       const std::string& distribution) {
  // The system's packages have names of their own, and are not pip's to upgrade.
  if (context.installation.distribution(distribution)->site.starts_with("/usr/lib"))
    return context.installer.install({older});
  const std::string upgrade = context.installer.install({distribution}, "--upgrade");
  const std::optional<wheel::Requirement> wanted = wheel::Requirement::parse(older);
  for (const resolve::Distribution& installed : context.installation.distributions()) {
    if (!wanted || installed.package == nullptr || installed.libraries.empty()) continue;
    for (const wheel::Requirement& other :
         installed.package->requirements(policy::arch_of(installed.libraries[0]->elf_info()))) {
      if (other.name == wanted->name && other.marker.empty() &&
          !resolve::major_versions_overlap(other.versions, wanted->versions))
        return fmt::format("{}, since {} requires `{}{}`", upgrade, installed.name, other.name, other.versions);
    }
  }
  return fmt::format("{}, or {}", context.installer.install({older}), upgrade);
}

/// The remedy for a failure whose cause is known.
std::optional<Fix> for_cause(const Fixes& context, const check::Impact& impact) {
  using Kind = check::FailureCause::Kind;
  const check::FailureCause& cause = impact.cause;
  const Library& root = *impact.load->root;
  const LibraryPtr& library = cause.library;
  switch (cause.kind) {
    case Kind::leftover:
      return Fix{"it is a leftover, which hides the installed module",
                 fmt::format("`rm {}`", shell_word(root.location))};
    case Kind::not_installed:
      return Fix{"", hints_to_install(context, impact.finding.subjects.at(0), root)};
    case Kind::deleted:
      return Fix{fmt::format("{} installed `{}`, which is gone", context.installation.describe(cause.distribution),
                             cause.path),
                 context.installer.reinstall(cause.distribution)};
    case Kind::corrupt:
      return Fix{fmt::format("`{}` is damaged", library->name), context.installer.reinstall(library->distribution)};
    case Kind::not_on_search_path:
      return Fix{fmt::format("{} has it, out of reach", context.installation.describe(library->distribution)),
                 fmt::format("`export LD_LIBRARY_PATH={}${{LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}}`",
                             shell_word(library->directory()))};
    case Kind::blocked:
      return Fix{"", check::take_off_library_path(context.system, directory_of(cause.path))};
    case Kind::cpu_build:
      return for_cpu_build(context, cause.distribution, root);
    case Kind::other_major_version:
      return for_other_major(context, impact.finding.subjects.at(0), *library, root);
    case Kind::system_library:
      return for_system_library(context, *cause.edge);
    case Kind::overwritten: {
      const Strings owners = context.installation.owners_of(library->location);
      return Fix{fmt::format("{} each installed `{}`, and the last one won", join(owners, " and "), library->name),
                 for_shared_file(context, owners, library->name)};
    }
    case Kind::same_distribution:
      return Fix{"", context.installer.reinstall(root.distribution)};
    case Kind::other_distribution:
      return for_other_distribution(context, *library, root);
    case Kind::unknown:
      break;
  }
  return std::nullopt;
}

}  // namespace

Fixes::Fixes(const resolve::Installation& installed, const gpu::Catalogue& gpu_catalogue,
             const tree::Interpreter& python, const System& target_system)
    : installation(installed),
      catalogue(gpu_catalogue),
      system(target_system),
      installer(installed, python, target_system.root) {}

Finding Fixes::applied_to(const check::Impact& impact) const {
  Finding finding = impact.finding;
  const Fix fix = impact.load == nullptr ? Fix{"", for_distribution(finding, impact.distribution)} : for_load(impact);
  finding.with_note(fix.cause);
  finding.hints = fix.command;
  return finding;
}

Fix Fixes::for_load(const check::Impact& impact) const {
  if (std::optional<Fix> fix = for_cause(*this, impact)) return *fix;
  const Finding& finding = impact.finding;
  const Load& load = *impact.load;
  const Library& root = *load.root;
  switch (finding.rule) {
    case Rule::symbol: {
      const std::string rebuild = installer.rebuild(root.distribution);
      if (!rebuild.empty()) return {"", rebuild};
      return {"", fmt::format("{}, or tell its authors", installer.install({root.distribution}, "--upgrade"))};
    }
    case Rule::cuda_version:
      return {"", fmt::format("install a build of {} for the CUDA version of the rest", root.distribution)};
    case Rule::execstack:
      return {"", fmt::format("`wheelfix --clear-execstack --only {} {}`", shell_word(finding.file),
                              shell_word(installation.distribution_of(root).tree.path()))};
    case Rule::symlink:
      return {"", installer.reinstall_without_links(library_named(load, finding.file).distribution)};
    case Rule::stub:
      return {"", installer.reinstall(library_named(load, finding.file).distribution)};
    case Rule::driver:
    case Rule::sanitizer:
    case Rule::import_order:
      return {"", finding.hints};
    case Rule::static_tls:
      return {"", fmt::format("`export LD_PRELOAD={}`, or raise `glibc.rtld.optional_static_tls` in GLIBC_TUNABLES",
                              shell_word(library_named(load, finding.file).location))};
    default:
      return {"", installer.reinstall(root.distribution)};
  }
}

Hints Fixes::for_distribution(const Finding& finding, const std::string& distribution) const {
  switch (finding.rule) {
    case Rule::elf:
    case Rule::record:
    case Rule::stub:
      return installer.reinstall(distribution);
    case Rule::module:
      return finding.severity == Severity::error ? Hints(installer.reinstall(distribution)) : finding.hints;
    case Rule::gpu_arch:
      return fmt::format("install a build of {} that has code for this GPU", distribution);
    case Rule::numpy_abi:
      return for_major_version_conflict(*this, finding.subjects.at(0), distribution);
    case Rule::unresolved:
    case Rule::compiler:
      return installer.install_on_system(finding.subjects.at(0));
    case Rule::requirement:
      if (!finding.library.empty()) return installer.install(finding.subjects);
      return for_shared_file(*this, finding.subjects, finding.file);
    default:
      return finding.hints;
  }
}

}  // namespace wheelfix::doctor
