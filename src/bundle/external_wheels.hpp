// Linked libraries, which other wheels provide: which wheel provides each, and which of its versions are compatible.
#pragma once

#include "wheelfix/bundle/options.hpp"
#include "wheelfix/plan/plan.hpp"
#include "wheelfix/tree/site_packages.hpp"
#include "wheelfix/wheel/package.hpp"

namespace wheelfix::bundle {

class ExternalWheels {
 public:
  /// A library of a required `--link` distribution that is in no DT_NEEDED entry, and so may be opened with dlopen.
  struct DlopenCandidate {
    std::string name;
    Strings directories;
  };
  /// The compatible versions of a distribution.
  struct Versions {
    std::string range{};
    std::string decided_by{};  ///< the file on the build host that determined the range, if any
    std::string widest{};      ///< the range without that file's lower bound
  };
  struct VersionPins {
    std::vector<wheel::ActiveRequirement> requirements;
    std::string unavailable{};  ///< a requirement that is known to pin the distribution, but was not found
  };

  ExternalWheels(const tree::Tree& wheel, const policy::Platform& platform, const Options& options,
                 const plan::Context& context);

  /// Returns the linked library with this name, or null. torch's libraries are linked even without `--link`, unless the
  /// wheel contains them.
  [[nodiscard]] resolve::LibraryPtr find(const std::string& name, bool in_wheel) const;
  /// Returns the library that a `--link` wheel has under this name plus a repair tool's hash, or null.
  [[nodiscard]] resolve::LibraryPtr find_renamed(const std::string& name) const;
  /// Returns the names that match `glob` among the libraries that the `--link` targets provide.
  [[nodiscard]] Strings names_matching(const std::string& glob) const;
  /// Returns the main libraries of the required distributions that `--link` selects and that provide none of `linked`.
  [[nodiscard]] std::vector<DlopenCandidate> dlopen_candidates(const std::vector<resolve::LibraryPtr>& linked,
                                                               const wheel::Package& package) const;
  /// True if the `--link` group expects users to install this library, as `nvidia` does for TensorRT.
  [[nodiscard]] bool leaves_to_user(const std::string& name) const;
  /// Returns every directory in which a linked library may be installed. Some wheels changed theirs between versions.
  [[nodiscard]] Strings directories_of(const resolve::Library& library) const;

  /// Searches the wheel's requirements that are installed on the build host for the library `name`. Returns it if it is
  /// the same file as `found`, or if the catalogue warns against a second copy. Otherwise returns null.
  [[nodiscard]] resolve::LibraryPtr find_among_required(const std::string& name,
                                                        const resolve::LibraryPtr& found) const;

  /// Returns the distributions that `--link` names, and those that contain these libraries.
  [[nodiscard]] std::vector<tree::Tree> trees_for(const std::vector<resolve::LibraryPtr>& libraries) const;
  /// Returns the catalogue's providers for those of `libraries` that are known only from the catalogue.
  [[nodiscard]] resolve::CatalogueProviders catalogue_providers_for(
      const std::vector<resolve::LibraryPtr>& libraries) const;
  /// Returns the compatible versions of the library's distribution. The range is empty if they cannot be determined.
  [[nodiscard]] Versions versions_for(const resolve::Library& library) const;
  /// Returns the constraints that the wheel's transitive requirements, where available, put on the distribution `name`.
  [[nodiscard]] VersionPins pins_on(const std::string& name) const;
  /// Returns the distribution from `--link` or `--from`, or as installed on the build host. Returns null if not found.
  [[nodiscard]] const tree::Tree* find_distribution(const std::string& name) const;

 private:
  [[nodiscard]] std::optional<tree::Tree> open_target(const std::string& target) const;
  [[nodiscard]] std::optional<tree::Tree> find_installed(const std::string& name) const;
  [[nodiscard]] resolve::LibraryPtr find_in_link_targets(const std::string& name) const;
  [[nodiscard]] unsigned cuda_major(const std::string& wanted) const;
  [[nodiscard]] bool is_selected(const gpu::Provider& provider) const;
  [[nodiscard]] std::optional<std::pair<wheel::Version, std::string>> built_against(
      const resolve::Library& library) const;

  const Options& options_;
  const plan::Context& context_;
  wheel::Package package_;
  std::string own_name_;
  policy::Platform platform_;
  std::vector<wheel::Requirement> declared_;
  Strings library_names_;        ///< all libraries that the wheel depends on or contains
  Strings library_directories_;  ///< where the build may have found its libraries
  Strings site_directories_;
  mutable tree::SitePackages sites_;
  Strings selected_;  ///< the catalogue's groups and distributions that `--link` names
  resolve::Installation link_targets_{tree::Tree()};

  // Results are cached, so that a name always resolves to the same library, and all names to the same CUDA version.
  mutable std::optional<resolve::Installation> required_;
  mutable std::map<std::string, std::optional<tree::Tree>> distributions_;
  mutable unsigned cuda_ = 0;
  mutable std::map<std::string, resolve::LibraryPtr> stubs_;
  mutable std::map<const resolve::Library*, const gpu::Provider*> stub_providers_;
};

/// Returns a library's name without the hashes that repair tools added, of which there may be several.
std::string without_hashes(std::string name);

}  // namespace wheelfix::bundle
