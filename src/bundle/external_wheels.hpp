// Libraries that stay in other wheels: which wheel supplies each, and which of its versions.
#pragma once

#include "wheelfix/bundle/options.hpp"
#include "wheelfix/plan/plan.hpp"
#include "wheelfix/tree/site_packages.hpp"
#include "wheelfix/wheel/package.hpp"

namespace wheelfix::bundle {

class ExternalWheels {
 public:
  /// A library that no file lists, of a linked distribution that the wheel requires.
  struct DlopenCandidate {
    std::string name;
    Strings directories;
  };
  /// The versions of a distribution that will do.
  struct Versions {
    std::string range{};
    std::string decided_by{};  ///< the file of this machine that the range follows, if any
    std::string widest{};      ///< the range without that file's lower bound
  };
  struct VersionPins {
    std::vector<wheel::ActiveRequirement> requirements;
    std::string unavailable{};  ///< a requirement that is known to pin such distributions, and is not at hand
  };

  ExternalWheels(const tree::Tree& wheel, const policy::Platform& platform, const Options& options,
                 const plan::Context& context);

  /// The linked library that serves this name, or null. torch's are linked unasked, unless the wheel holds them.
  [[nodiscard]] resolve::LibraryPtr find(const std::string& name, bool in_wheel) const;
  /// The library that a `--link` wheel has under this name with a repair tool's hash in it, or null.
  [[nodiscard]] resolve::LibraryPtr find_renamed(const std::string& name) const;
  /// The names that match a glob, among the libraries that `--link` offers.
  [[nodiscard]] Strings names_matching(const std::string& glob) const;
  /// The main libraries of the required distributions that `--link` selects and that supply none of `linked`.
  [[nodiscard]] std::vector<DlopenCandidate> dlopen_candidates(const std::vector<resolve::LibraryPtr>& linked,
                                                               const wheel::Package& package) const;
  /// Whether `--link` left this library to the user's machine, as `nvidia` leaves TensorRT.
  [[nodiscard]] bool leaves_to_user(const std::string& name) const;
  /// Every directory in which a linked library may lie: some wheels have moved theirs.
  [[nodiscard]] Strings directories_of(const resolve::Library& library) const;

  /// The library of this name in a distribution that the wheel requires and that is installed here, if that is the very
  /// file that was `found`, or one of which the catalogue says that there must be no second copy. Otherwise null.
  [[nodiscard]] resolve::LibraryPtr find_among_required(const std::string& name,
                                                        const resolve::LibraryPtr& found) const;

  /// The distributions that `--link` names, and those that hold these libraries.
  [[nodiscard]] std::vector<tree::Tree> trees_for(const std::vector<resolve::LibraryPtr>& libraries) const;
  /// The catalogue's entries for those of these libraries that are only promised.
  [[nodiscard]] resolve::CatalogueProviders catalogue_providers_for(
      const std::vector<resolve::LibraryPtr>& libraries) const;
  /// An empty range if that cannot be told.
  [[nodiscard]] Versions versions_for(const resolve::Library& library) const;
  /// What the wheel's requirements, as far as they are at hand, ask of a distribution in their turn.
  [[nodiscard]] VersionPins pins_on(const std::string& name) const;
  /// The distribution as `--link` or `--from` gives it, or as it is installed here. Null if it is not.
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
  Strings library_names_;        ///< the names of all libraries that the wheel needs or holds
  Strings library_directories_;  ///< where the build may have found its libraries
  Strings site_directories_;
  mutable tree::SitePackages sites_;
  Strings selected_;  ///< groups and distributions of the catalogue
  resolve::Installation link_targets_{tree::Tree()};

  // Answers are remembered, so that one name always gives one library, and all give one CUDA version.
  mutable std::optional<resolve::Installation> required_;
  mutable std::map<std::string, std::optional<tree::Tree>> distributions_;
  mutable unsigned cuda_ = 0;
  mutable std::map<std::string, resolve::LibraryPtr> stubs_;
  mutable std::map<const resolve::Library*, const gpu::Provider*> stub_providers_;
};

/// A library's name without the hashes that repair tools put in it, of which there may be several.
std::string without_hashes(std::string name);

}  // namespace wheelfix::bundle
