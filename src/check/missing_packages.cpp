#include "check/missing_packages.hpp"

#include "wheelfix/wheel/layout.hpp"

namespace wheelfix::check {
namespace {

Strings words_of_library(const std::string& library) {
  return split_nonempty(LibraryName(lower(gpu::unhashed(base_name(library)))).bare(), "-_.");
}

/// Splits a distribution's or directory's name into words, and drops generic words and build markers such as `cu12`.
Strings significant_words(const std::string& name) {
  Strings parts = split_nonempty(lower(name), "-_./");
  std::erase_if(parts, [](const std::string& word) {
    return matches_any({"cu[0-9]*", "cuda[0-9]*", "lib", "lib64", "libs", "cpu", "gpu", "python"}, word);
  });
  return parts;
}

/// Returns true if the requirement's name suggests that it provides the library: librmm.so for `librmm-cu12`,
/// libarrow_python.so for `pyarrow`, or libtvm_ffi.so for `apache-tvm-ffi`.
bool name_suggests(const std::string& requirement, const std::string& library) {
  constexpr std::size_t kShortest = 3;
  const Strings parts = significant_words(requirement);
  const Strings own = words_of_library(library);
  for (auto first = parts.begin(); first != parts.end(); ++first) {
    const std::string core = join({first, parts.end()}, "");
    std::string start;
    for (const std::string& word : own) {
      start += word;
      // If a vendor prefix was skipped, the rest (such as `core` or `runtime`) must match the library's whole name.
      if (start.size() < kShortest || (first != parts.begin() && start != join(own, ""))) continue;
      if (contains(Strings{start, "lib" + start, "py" + start, "pylib" + start}, core)) return true;
    }
  }
  return false;
}

/// Returns true if the requirement is the other half of a split project. For example, `sherpa-onnx` 2.0 requires
/// `sherpa-onnx-core==2.0`, which installs libraries into the same directories.
bool is_split_package(const wheel::Requirement& requirement, const wheel::Package& package) {
  const std::optional<wheel::Version> version = wheel::Version::parse(package.metadata.get("Version"));
  return requirement.name.starts_with(package.name() + "-") && version && has(requirement.versions, "==") &&
         wheel::satisfies_specifier(requirement.versions, *version);
}

}  // namespace

bool is_development_extra(const std::string& extra) {
  return matches_any({"test*", "dev*", "doc*", "lint*", "bench*"}, extra);
}

std::string bare_name(const std::string& library) { return join(words_of_library(library), ""); }

MissingPackages::MissingPackages(const resolve::Installation& installation, const gpu::Catalogue& catalogue,
                                 const std::string& arch)
    : installation_(installation), catalogue_(catalogue) {
  if (!installation.tree().is_wheel()) return;  // in an environment, only installed packages count
  for (const tree::Tree& tree : installation.trees()) add_requirements_of(tree.package(), arch);
  for (const tree::Tree& other : installation.other_packages()) add_requirements_of(other.package(), arch);
  std::ranges::stable_partition(requirements_,
                                [](const MissingRequirement& requirement) { return requirement.extra.empty(); });
}

void MissingPackages::add_requirements_of(const wheel::Package& package, const std::string& arch) {
  const auto add = [&](const wheel::Requirement& requirement, const std::string& extra) {
    if (installation_.package(requirement.name) != nullptr) return;
    const auto is_upper_bound = [](const wheel::Clause& clause) {
      return clause.relation == "==" || clause.relation == "~=" ||
             (clause.relation.starts_with('<') && clause.version.release.size() > 1);
    };
    const auto clauses = wheel::parse_specifier(requirement.versions).value_or(std::vector<wheel::Clause>{});
    requirements_.push_back({requirement.name, extra, resolve::providers_required_by(requirement, catalogue_),
                             std::ranges::any_of(clauses, is_upper_bound), package.name()});
  };
  const bool is_alone = installation_.trees().size() == 1 && &package == &installation_.tree().package();
  for (const wheel::Requirement& requirement : package.requirements(arch)) {
    add(requirement, "");
    if (is_alone && !split_package_ && installation_.package(requirement.name) == nullptr &&
        is_split_package(requirement, package))
      split_package_ = {requirement.name, "", true};
    if (is_alone && installation_.package(requirement.name) == nullptr &&
        resolve::is_pinned_parent(requirement, package))
      parent_ = {requirement.name, "", true};
  }
  // In a set of wheels, an extra whose packages are absent was not requested.
  if (!is_alone) return;
  for (const std::string& text : package.metadata.all("Requires-Dist")) {
    const std::optional<wheel::Requirement> requirement = wheel::Requirement::parse(text);
    if (!requirement || requirement->applies(arch)) continue;
    for (const std::string& extra : requirement->for_extras()) {
      if (requirement->applies(arch, extra) && !is_development_extra(extra)) add(*requirement, extra);
    }
  }
}

bool MissingPackages::is_imported(const MissingRequirement& requirement) const {
  return installation_.load_hints(catalogue_)
      .imports_module(requirement.by, join(significant_words(requirement.name), "_"));
}

/// Returns true if the library is for the newest CUDA major version, or for none. A framework's latest release installs
/// only the libraries of the newest CUDA.
bool MissingPackages::is_of_newest_cuda(const std::string& library) const {
  const gpu::CudaMajors majors = catalogue_.cuda_majors(library);
  return majors.empty() || std::ranges::none_of(catalogue_.all_providers(), [&](const gpu::Provider& provider) {
           return provider.cuda > *majors.rbegin();
         });
}

/// Returns the package whose plugins the wheel contains, if it is the likely provider. For example, `openmm-cuda-13`
/// has plugins for the libOpenMM.so of `openmm`, but does not require `openmm`.
const LikelyProvider* MissingPackages::plugin_host_of(const resolve::Dependency& missing) {
  const std::string& own = missing.by->distribution;
  const std::string host = own.substr(0, own.find('-'));
  if (!installation_.tree().is_wheel() || base_name(missing.by->directory()) != "plugins" ||
      installation_.package(host) != nullptr || !name_suggests(host, missing.name))
    return nullptr;
  return &plugin_hosts_
              .try_emplace(host,
                           LikelyProvider{.requirement = host, .extra = "", .by_name = true, .is_required = false})
              .first->second;
}

std::optional<LikelyProvider> MissingPackages::look_up(const std::string& library) const {
  for (const MissingRequirement& requirement : requirements_) {
    for (const gpu::Provider* provider : requirement.providers) {
      // The catalogued libraries of a non-extra requirement are already in the installation, and were searched for
      // there.
      if (!requirement.extra.empty() && provider->needs_of(library) != nullptr)
        return LikelyProvider{requirement.name, requirement.extra, false};
      if (matches_any(provider->brings, library))
        return LikelyProvider{requirement.name, requirement.extra, false,
                              requirement.extra.empty() && (requirement.is_bounded || is_of_newest_cuda(library))};
    }
    if (requirement.providers.empty() && name_suggests(requirement.name, library))
      return LikelyProvider{requirement.name, requirement.extra, true,
                            requirement.extra.empty() && is_imported(requirement)};
  }
  return std::nullopt;
}

/// Returns the requirement that a searched directory is named after, as `cuquantum/lib` is after `cuquantum-cu12`.
/// Ignores a directory in which the wheel has files, because the search may be meant for those.
std::optional<LikelyProvider> MissingPackages::provider_of_directory(const std::string& directory) const {
  const Strings path = significant_words(directory);
  const auto has_files_inside = [&](const tree::Tree& tree) {
    return std::ranges::any_of(tree.files(), [&](const tree::FilePtr& file) {
      return wheel::shown(tree.location_of(file->name())).starts_with(directory + "/");
    });
  };
  for (const MissingRequirement& requirement : requirements_) {
    const Strings name = significant_words(requirement.name);
    if (!requirement.providers.empty() || name.empty() || name != path) continue;
    if (std::ranges::none_of(installation_.trees(), has_files_inside))
      return LikelyProvider{requirement.name, requirement.extra, true,
                            requirement.extra.empty() && is_imported(requirement)};
  }
  return std::nullopt;
}

const LikelyProvider* MissingPackages::provider_of(const resolve::Dependency& missing) {
  if (const LikelyProvider* provider = provider_of(missing.name)) return provider;
  if (const LikelyProvider* host = plugin_host_of(missing)) return host;
  if (requirements_.empty()) return nullptr;
  for (const std::string& directory : missing.resolution.tried) {
    const auto [entry, inserted] = by_directory_.try_emplace(directory);
    std::optional<LikelyProvider>& owner = entry->second;
    if (inserted) owner = provider_of_directory(directory);
    if (owner) return &*owner;
  }
  if (split_package_ && !missing.resolution.tried.empty()) return &*split_package_;
  // A plugin exists to keep vendor libraries out of its parent, and no Python code runs before an executable.
  return parent_ && !missing.for_program && catalogue_.vendor(missing.name) == nullptr ? &*parent_ : nullptr;
}

bool MissingPackages::is_found_with_extra(const resolve::Dependency& missing) const {
  const auto is_searched = [&](const gpu::Provider* provider) {
    const std::string directory = wheel::shown(join_path(wheel::kSitePackages, provider->directories.front()));
    return provider->needs_of(missing.name) != nullptr && contains(missing.resolution.tried, directory);
  };
  return std::ranges::any_of(requirements_, [&](const MissingRequirement& requirement) {
    return !requirement.extra.empty() && std::ranges::any_of(requirement.providers, is_searched);
  });
}

const LikelyProvider* MissingPackages::provider_of(const std::string& library) {
  const auto [entry, inserted] = by_library_.try_emplace(library);
  std::optional<LikelyProvider>& resolution = entry->second;
  if (inserted) resolution = look_up(library);
  return resolution ? &*resolution : nullptr;
}

}  // namespace wheelfix::check
