#include "check/missing_packages.hpp"

#include "wheelfix/wheel/layout.hpp"

namespace wheelfix::check {
namespace {

Strings words_of_library(const std::string& library) {
  return split_nonempty(LibraryName(lower(gpu::unhashed(base_name(library)))).bare(), "-_.");
}

/// The words of a distribution's or a directory's name, without those that only tell its builds apart.
Strings telling_words(const std::string& name) {
  Strings parts = split_nonempty(lower(name), "-_./");
  std::erase_if(parts, [](const std::string& it) {
    return matches_any({"cu[0-9]*", "cuda[0-9]*", "lib", "lib64", "libs", "cpu", "gpu", "python"}, it);
  });
  return parts;
}

/// As `librmm-cu12` has librmm.so, `pyarrow` libarrow_python.so, and `apache-tvm-ffi` libtvm_ffi.so.
bool name_suggests(const std::string& requirement, const std::string& library) {
  constexpr std::size_t kShortest = 3;
  const Strings parts = telling_words(requirement);
  const Strings own = words_of_library(library);
  for (auto first = parts.begin(); first != parts.end(); ++first) {
    const std::string core = join({first, parts.end()}, "");
    std::string start;
    for (const std::string& word : own) {
      start += word;
      // After a maker's name, a last word such as `core` or `runtime` must be all of the library's name.
      if (start.size() < kShortest || (first != parts.begin() && start != join(own, ""))) continue;
      if (contains(Strings{start, "lib" + start, "py" + start, "pylib" + start}, core)) return true;
    }
  }
  return false;
}

/// As `sherpa-onnx` 2.0 requires `sherpa-onnx-core==2.0`, which installs libraries beside its own.
bool is_other_half(const wheel::Requirement& requirement, const wheel::Package& package) {
  const std::optional<wheel::Version> version = wheel::Version::parse(package.metadata.get("Version"));
  return requirement.name.starts_with(package.name() + "-") && version && has(requirement.versions, "==") &&
         wheel::satisfies_specifier(requirement.versions, *version);
}

}  // namespace

std::string bare_name(const std::string& library) { return join(words_of_library(library), ""); }

UnseenRequirements::UnseenRequirements(const resolve::Installation& installation, const gpu::Catalogue& catalogue,
                                       const std::string& arch)
    : installation_(installation), catalogue_(catalogue) {
  if (!installation.tree().is_wheel()) return;  // on a machine, what is not installed supplies nothing
  for (const tree::Tree& tree : installation.trees()) add_requirements_of(tree.package(), arch);
  for (const tree::Tree& neighbour : installation.other_packages()) add_requirements_of(neighbour.package(), arch);
  std::ranges::stable_partition(unseen_, [](const Unseen& unseen) { return unseen.extra.empty(); });
}

void UnseenRequirements::add_requirements_of(const wheel::Package& package, const std::string& arch) {
  const auto add = [&](const wheel::Requirement& requirement, const std::string& extra) {
    if (installation_.package(requirement.name) != nullptr) return;
    const auto is_upper_bound = [](const wheel::Clause& clause) {
      return clause.relation == "==" || clause.relation == "~=" ||
             (clause.relation.starts_with('<') && clause.version.release.size() > 1);
    };
    const auto clauses = wheel::parse_specifier(requirement.versions).value_or(std::vector<wheel::Clause>{});
    unseen_.push_back({requirement.name, extra, resolve::providers_required_by(requirement, catalogue_),
                       std::ranges::any_of(clauses, is_upper_bound), package.name()});
  };
  const bool is_alone = installation_.trees().size() == 1 && &package == &installation_.tree().package();
  for (const wheel::Requirement& requirement : package.requirements(arch)) {
    add(requirement, "");
    if (is_alone && !other_half_ && installation_.package(requirement.name) == nullptr &&
        is_other_half(requirement, package))
      other_half_ = {requirement.name, "", true};
  }
  // In a set of wheels, an extra that is not there was not wanted.
  if (!is_alone) return;
  for (const std::string& text : package.metadata.all("Requires-Dist")) {
    const std::optional<wheel::Requirement> requirement = wheel::Requirement::parse(text);
    if (!requirement || requirement->applies(arch)) continue;
    for (const std::string& extra : requirement->for_extras()) {
      // Tests and documentation need all sorts of things that users never install.
      if (requirement->applies(arch, extra) && !matches_any({"test*", "dev*", "doc*", "lint*", "bench*"}, extra))
        add(*requirement, extra);
    }
  }
}

bool UnseenRequirements::is_imported(const Unseen& requirement) const {
  return installation_.load_hints(catalogue_)
      .imports_module(requirement.by, join(telling_words(requirement.name), "_"));
}

/// The latest release of a framework brings the libraries of the newest CUDA, and not those of the one before.
bool UnseenRequirements::is_of_newest_cuda(const std::string& library) const {
  const gpu::CudaMajors majors = catalogue_.cuda_majors(library);
  return majors.empty() || std::ranges::none_of(catalogue_.all_providers(), [&](const gpu::Provider& provider) {
           return provider.cuda > *majors.rbegin();
         });
}

/// As `openmm-cuda-13` holds plugins for the libOpenMM.so of `openmm`, which it does not require.
const UnseenSupplier* UnseenRequirements::host_of(const resolve::Dependency& missing) {
  const std::string& own = missing.by->distribution;
  const std::string host = own.substr(0, own.find('-'));
  if (!installation_.tree().is_wheel() || base_name(missing.by->directory()) != "plugins" ||
      installation_.package(host) != nullptr || !name_suggests(host, missing.name))
    return nullptr;
  return &hosts_
              .try_emplace(host,
                           UnseenSupplier{.requirement = host, .extra = "", .by_name = true, .is_required = false})
              .first->second;
}

std::optional<UnseenSupplier> UnseenRequirements::look_up(const std::string& library) const {
  for (const Unseen& unseen : unseen_) {
    for (const gpu::Provider* promise : unseen.promises) {
      // What a plain requirement promises is in the installation already, and has been sought there.
      if (!unseen.extra.empty() && promise->needs_of(library) != nullptr)
        return UnseenSupplier{unseen.name, unseen.extra, false};
      if (matches_any(promise->brings, library))
        return UnseenSupplier{unseen.name, unseen.extra, false,
                              unseen.extra.empty() && (unseen.is_bounded || is_of_newest_cuda(library))};
    }
    if (unseen.promises.empty() && name_suggests(unseen.name, library))
      return UnseenSupplier{unseen.name, unseen.extra, true, unseen.extra.empty() && is_imported(unseen)};
  }
  return std::nullopt;
}

/// As `cuquantum-cu12` has `cuquantum/lib`. A directory that the wheel has files in may well be searched for those.
std::optional<UnseenSupplier> UnseenRequirements::owner_of(const std::string& directory) const {
  const Strings path = telling_words(directory);
  const auto has_files_inside = [&](const tree::Tree& tree) {
    return std::ranges::any_of(tree.files(), [&](const tree::FilePtr& file) {
      return wheel::shown(tree.location_of(file->name())).starts_with(directory + "/");
    });
  };
  for (const Unseen& unseen : unseen_) {
    const Strings name = telling_words(unseen.name);
    if (!unseen.promises.empty() || name.empty() || name != path) continue;
    if (std::ranges::none_of(installation_.trees(), has_files_inside))
      return UnseenSupplier{unseen.name, unseen.extra, true, unseen.extra.empty() && is_imported(unseen)};
  }
  return std::nullopt;
}

const UnseenSupplier* UnseenRequirements::supplier_of(const resolve::Dependency& missing) {
  if (const UnseenSupplier* provider = supplier_of(missing.name)) return provider;
  if (const UnseenSupplier* host = host_of(missing)) return host;
  if (unseen_.empty()) return nullptr;
  for (const std::string& directory : missing.resolution.tried) {
    const auto [entry, inserted] = owners_.try_emplace(directory);
    std::optional<UnseenSupplier>& owner = entry->second;
    if (inserted) owner = owner_of(directory);
    if (owner) return &*owner;
  }
  return other_half_ && !missing.resolution.tried.empty() ? &*other_half_ : nullptr;
}

const UnseenSupplier* UnseenRequirements::supplier_of(const std::string& library) {
  const auto [entry, inserted] = answers_.try_emplace(library);
  std::optional<UnseenSupplier>& resolution = entry->second;
  if (inserted) resolution = look_up(library);
  return resolution ? &*resolution : nullptr;
}

}  // namespace wheelfix::check
