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

/// Returns the requirement that the distribution of `user` has on `other`, if the installed version does not satisfy
/// it.
std::optional<std::string> broken_requirement(const Fixes& context, const Library& user, const std::string& other) {
  const wheel::Package* package = context.installation.package(user.distribution);
  const wheel::Package* installed = context.installation.package(other);
  if (package == nullptr || installed == nullptr) return std::nullopt;
  return package->requirement_unmet_by(*installed, {policy::arch_of(user.elf_info()), "", context.python_minor});
}

/// Returns the fix for a `requirement` of the root's distribution that the installed version of `other` does not
/// satisfy.
Fix for_broken_requirement(const Fixes& context, const Library& root, const std::string& requirement,
                           const std::string& other) {
  const std::string installed = context.installation.describe(other);
  return {fmt::format("{} requires `{}`, but {} is installed", context.installation.describe(root.distribution),
                      requirement, installed),
          {context.installer.install({requirement}),
           fmt::format("alternatively, install a version of {} that was built for {}", root.distribution, installed)}};
}

/// Returns a fix if the root's distribution requires another version of a framework such as torch. That mismatch takes
/// priority, because it explains why the root was built for a different CUDA version.
std::optional<Fix> for_broken_framework(const Fixes& context, const Library& root) {
  for (const gpu::Provider& framework : context.catalogue.all_providers()) {
    const auto requirement = framework.imported ? broken_requirement(context, root, framework.name) : std::nullopt;
    if (requirement) return for_broken_requirement(context, root, *requirement, framework.name);
  }
  return std::nullopt;
}

/// Returns the fix for a library that the installed, CPU-only build of the framework `name` does not include.
Fix for_cpu_build(const Fixes& context, const std::string& name, const Library& root) {
  const std::string framework = context.installation.describe(name);
  const std::string cause =
      fmt::format("the installed {} does not include the library, and may be a CPU-only build", framework);
  if (const std::string command = context.installer.replace_with_conda(root.distribution, name); !command.empty()) {
    return {cause,
            {fmt::format("{} to switch to conda's build of {}", command, root.distribution),
             fmt::format("alternatively, install a build of {} that supports your GPU", name)}};
  }
  return {cause,
          {fmt::format("{} to switch to the default build of {}", context.installer.replace_local_version(name), name),
           fmt::format("alternatively, install a build of {} that was made for {}", root.distribution, framework)}};
}

/// Returns an existing requirement that installs one of `providers`, with its version range. The requirements of the
/// root's distribution are searched first, and then those of installed frameworks.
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
          return requirement.name +
                 (requirement.name == provider->name || provider->toolkit_extra.empty()
                      ? ""
                      : "[" + provider->toolkit_extra + "]") +
                 requirement.versions;
      }
    }
  }
  return std::nullopt;
}

/// Returns the hints for a missing library that no distribution in the catalogue provides.
Hints hints_for_system_package(const Fixes& context, const std::string& name, const Library& root) {
  Hints hints = context.installer.install_on_system(name);
  // A project that was built locally was probably built against another version of the library.
  const std::string rebuild = context.installer.rebuild(root.distribution);
  const auto& headless = check::known_causes().headless;
  if (!rebuild.empty() && !check::known_causes().packages.contains(name)) {
    hints.actions.insert(hints.actions.begin(),
                         fmt::format("{} to rebuild {} against the installed libraries", rebuild, root.distribution));
  } else if (headless.contains(root.distribution)) {
    hints.add(fmt::format("alternatively, replace {} with {}", root.distribution, headless.at(root.distribution)));
  }
  return hints;
}

/// Returns the hints for installing the missing library `name`.
Hints hints_to_install(const Fixes& context, const std::string& name, const Library& root) {
  if (std::string command = context.installer.restore_with_conda(root.distribution, name); !command.empty())
    return command;
  resolve::CatalogueProviders providers = context.catalogue.providers(name);
  if (providers.empty()) return hints_for_system_package(context, name, root);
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
  Hints hints = hints_to_install(context, name, root);
  hints.add(
      fmt::format("alternatively, install a build of {} that uses `{}`", root.distribution, installed.file_name()));
  return {fmt::format("{} provides `{}`, which is a different major version",
                      context.installation.describe(installed.distribution), installed.file_name()),
          hints};
}

std::string remove_from_preloads(const System& system, const Library& library) {
  Strings others = system.preloads;
  std::erase_if(others, [&](const std::string& preload) { return base_name(preload) == library.file_name(); });
  if (others.size() == system.preloads.size())
    return fmt::format("remove the LD_PRELOAD entry that depends on `{}`", library.file_name());
  return others.empty() ? "`unset LD_PRELOAD`" : fmt::format("`export LD_PRELOAD={}`", shell_word(join(others, ":")));
}

/// Whether the file on disk is the copy that `owner` installed, based on the size in its RECORD.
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

/// Returns the fix for a library that Python or LD_PRELOAD loads at startup, in place of the copy that a module needs.
Fix for_startup_library(const Fixes& context, const Library& library, const std::string& loaded_by) {
  const std::string cause = fmt::format("`{}` is loaded at startup by {}", library.name, loaded_by);
  if (loaded_by != "Python") return {cause, remove_from_preloads(context.system, library)};
  return {cause,
          {fmt::format("use a Python that is not linked against `{}`", library.file_name()),
           "alternatively, install a build of the package that bundles the library under a unique name"}};
}

Fix for_system_library(const Fixes& context, const Edge& edge) {
  const Library& library = *edge.dependency->resolution.library;
  const Conda& conda = context.installer.conda();
  if (const auto package = conda.owner_of(context.system.root.real_path(library.location)))
    return {fmt::format("the conda environment's `{}` is too old", edge.name()),
            in_backticks(conda.update({*package}))};
  if (edge.reason->kind == resolve::Reason::Kind::at_start)
    return for_startup_library(context, library, edge.reason->detail);
  if (edge.reason->kind != resolve::Reason::Kind::environment) {
    return {fmt::format("the system's `{}` is too old", edge.name()),
            {fmt::format("upgrade the system package that provides `{}`", edge.name()),
             "alternatively, add a directory with a newer version to LD_LIBRARY_PATH"}};
  }
  const Hints hints = check::remove_from_library_path_hint(context.system, library.directory());
  if (!check::is_shadowed_by_library_path(context.installation, edge))
    return {fmt::format("an incompatible `{}` was found through LD_LIBRARY_PATH", edge.name()), hints};
  const LibraryPtr shadowed = context.installation.own_named(edge.name())[0];
  return {fmt::format("the `{}` on LD_LIBRARY_PATH shadows the copy from {}", edge.name(),
                      context.installation.describe(shadowed->distribution)),
          hints};
}

Fix for_other_distribution(const Fixes& context, const Library& library, const Library& root) {
  if (const auto requirement = broken_requirement(context, root, library.distribution))
    return for_broken_requirement(context, root, *requirement, library.distribution);
  return {fmt::format("{} is incompatible with {}", context.installation.describe(root.distribution),
                      context.installation.describe(library.distribution)),
          {context.installer.upgrade({root.distribution, library.distribution}),
           fmt::format("alternatively, install versions of {} and {} that were built for each other", root.distribution,
                       library.distribution),
           fmt::format("alternatively, rebuild {} against the installed {}", root.distribution, library.distribution)}};
}

const Library& library_named(const Load& load, const std::string& file) {
  const auto node =
      std::ranges::find_if(load.nodes, [&](const resolve::Node& other) { return other.library->name == file; });
  return node == load.nodes.end() ? *load.root : *node->library;
}

/// Returns the hints for a distribution that was built for an older major version of a package such as NumPy.
/// Downgrading to the requirement `older` comes first, unless an installed distribution requires the newer version.
Hints for_major_version_conflict(const Fixes& context, const std::string& older, const std::string& distribution) {
  // System packages have their own names, and pip must not upgrade them.
  if (context.installation.distribution(distribution)->site.starts_with("/usr/lib"))
    return context.installer.install({older});
  const std::string upgrade = context.installer.upgrade({distribution});
  const std::optional<wheel::Requirement> wanted = wheel::Requirement::parse(older);
  const std::vector<LibraryPtr>& libraries = context.installation.distribution(distribution)->libraries;
  const wheel::MarkerEnvironment markers{libraries.empty() ? "" : policy::arch_of(libraries[0]->elf_info()), "",
                                         context.python_minor};
  for (const resolve::Distribution& installed : context.installation.distributions()) {
    if (!wanted || installed.package == nullptr) continue;
    for (const wheel::Requirement& other : installed.package->requirements(markers.architecture)) {
      const std::optional<wheel::MarkerResult> marker = wheel::evaluate_marker(other.marker, markers);
      if (other.name == wanted->name && marker && marker->must_hold &&
          !resolve::major_versions_overlap(other.versions, wanted->versions))
        return fmt::format("{} (a downgrade is not possible, because {} requires `{}{}`)", upgrade, installed.name,
                           other.name, other.versions);
    }
  }
  return {context.installer.install({older}), as_alternative(upgrade)};
}

/// Returns the other conda packages whose libraries a file depends on, except for the compiler's runtime.
std::vector<tree::CondaPackage> conda_dependencies_of(const Fixes& context, const Load& load, const std::string& file,
                                                      const std::string& own_package) {
  std::vector<tree::CondaPackage> packages;
  for (const Edge& edge : load.edges) {
    if (!edge.has_target() || edge.dependency->by->name != file ||
        matches_any({"libgcc_s.*", "libstdc++.*", "libgomp.*"}, edge.name()))
      continue;
    const auto owner =
        context.installer.conda().owner_of(context.system.root.real_path(load.library(edge.to).location));
    if (owner && owner->name != own_package &&
        std::ranges::count(packages, owner->name, &tree::CondaPackage::name) == 0)
      packages.push_back(*owner);
  }
  return packages;
}

/// Returns the fix for an undefined symbol that no particular library is expected to define.
Fix for_unexplained_symbol(const Fixes& context, const Finding& finding, const Load& load) {
  const std::string& distribution = load.root->distribution;
  const Installer& installer = context.installer;
  if (const std::string rebuild = installer.rebuild(distribution); !rebuild.empty()) return {"", rebuild};
  Fix fix{"", installer.upgrade({distribution})};
  if (const auto own = installer.conda_package_of(distribution)) {
    Strings described;
    for (const tree::CondaPackage& other : conda_dependencies_of(context, load, finding.file, own->name)) {
      described.push_back(other.name + " " + other.version);
      fix.hints.add(
          fmt::format("alternatively, run `{}`", installer.conda().install({other.name + "<" + other.version}, other)));
    }
    if (!described.empty()) {
      fix.cause = fmt::format("the file uses libraries of other conda packages, which may have dropped the symbol: {}",
                              join(described, ", "));
    }
  }
  fix.hints.add(fmt::format("if the latest version also fails, report the error to the authors of {}", distribution));
  return fix;
}

/// Returns the fix for a failure, or nullopt if its cause is unknown.
std::optional<Fix> for_cause(const Fixes& context, const check::Impact& impact) {
  using Kind = check::FailureCause::Kind;
  const check::FailureCause& cause = impact.cause;
  const Library& root = *impact.load->root;
  const LibraryPtr& library = cause.library;
  switch (cause.kind) {
    case Kind::leftover:
      return Fix{fmt::format("`{}` is left over from an earlier install, and shadows the installed module", root.name),
                 fmt::format("`rm {}`", shell_word(root.location))};
    case Kind::not_installed:
      return Fix{"", hints_to_install(context, impact.finding.subjects.at(0), root)};
    case Kind::deleted:
      return Fix{fmt::format("{} installed `{}`, but that file is missing",
                             context.installation.describe(cause.distribution), cause.path),
                 context.installer.reinstall(cause.distribution)};
    case Kind::corrupt:
      return Fix{fmt::format("`{}` is corrupt", library->name), context.installer.reinstall(library->distribution)};
    case Kind::not_on_search_path:
      return Fix{fmt::format("{} provides `{}`, but its directory is not on the library search path",
                             context.installation.describe(library->distribution), library->file_name()),
                 fmt::format("`export LD_LIBRARY_PATH={}${{LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}}`",
                             shell_word(library->directory()))};
    case Kind::blocked:
      return Fix{"", check::remove_from_library_path_hint(context.system, directory_of(cause.path))};
    case Kind::cpu_build:
      return for_cpu_build(context, cause.distribution, root);
    case Kind::other_major_version:
      return for_other_major(context, impact.finding.subjects.at(0), *library, root);
    case Kind::system_library:
      return for_system_library(context, *cause.edge);
    case Kind::overwritten: {
      const Strings owners = context.installation.owners_of(library->location);
      return Fix{fmt::format("{} each installed `{}`, and the last install overwrote the other copies",
                             join(owners, " and "), library->name),
                 context.for_shared_file(owners, library->name)};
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
      python_minor(python.minor_version()),
      installer(installed, python, target_system.root) {}

Finding Fixes::applied_to(const check::Impact& impact) const {
  Finding finding = impact.finding;
  const Fix fix = impact.load == nullptr ? Fix{"", for_distribution(finding, impact.distribution)} : for_load(impact);
  finding.with_note(fix.cause);
  finding.hints = fix.hints;
  return finding;
}

std::string Fixes::for_shared_file(const Strings& owners, const std::string& file) const {
  const std::string& kept = *std::ranges::max_element(owners, {}, [&](const std::string& owner) {
    return std::pair(is_required(*this, owner), !has_written_last(*this, owner, file));
  });
  return fmt::format("{} to keep only {}", installer.keep_only(kept, owners), kept);
}

Fix Fixes::for_load(const check::Impact& impact) const {
  if (std::optional<Fix> fix = for_cause(*this, impact)) return *fix;
  const Finding& finding = impact.finding;
  const Load& load = *impact.load;
  const Library& root = *load.root;
  switch (finding.rule) {
    case Rule::symbol:
      return for_unexplained_symbol(*this, finding, load);
    case Rule::cuda_version:
      return {"",
              fmt::format("install a build of {} for the CUDA version that the other packages use", root.distribution)};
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
      return {"",
              {fmt::format("`export LD_PRELOAD={}` to load the library at startup",
                           shell_word(library_named(load, finding.file).location)),
               "alternatively, increase `glibc.rtld.optional_static_tls` in GLIBC_TUNABLES"}};
    default:
      return {"", installer.reinstall(root.distribution)};
  }
}

Hints Fixes::for_distribution(const Finding& finding, const std::string& distribution) const {
  switch (finding.rule) {
    case Rule::elf:
    case Rule::record:
      return installer.reinstall(distribution);
    case Rule::tag:
      return installer.replace_foreign(distribution);
    case Rule::stub:
      return installer.reinstall(finding.library.empty() ? distribution : finding.library);
    case Rule::module:
      if (finding.kind == "not-packaged") return installer.upgrade({distribution});
      return finding.severity == Severity::error ? Hints(installer.reinstall(distribution)) : finding.hints;
    case Rule::gpu_arch:
      return fmt::format("install a build of {} that supports your GPU's architecture", distribution);
    case Rule::numpy_abi:
      return for_major_version_conflict(*this, finding.subjects.at(0), distribution);
    case Rule::unresolved:
    case Rule::compiler:
      return installer.install_on_system(finding.subjects.at(0));
    case Rule::requirement:
      if (finding.library.empty()) return for_shared_file(finding.subjects, finding.file);
      return installation.package(finding.library) == nullptr ? installer.install_absent(finding.subjects, distribution)
                                                              : installer.install(finding.subjects);
    default:
      return finding.hints;
  }
}

}  // namespace wheelfix::doctor
