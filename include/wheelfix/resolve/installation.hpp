// Everything that is installed together, in the order of `sys.path`: the trees under judgement, their neighbours, and
// what the catalogue says that their requirements bring. A wheel, a set of wheels and an environment are each one.
#pragma once

#include <map>
#include <set>
#include <unordered_map>

#include "wheelfix/gpu/catalogue.hpp"
#include "wheelfix/io/workers.hpp"
#include "wheelfix/resolve/distribution.hpp"
#include "wheelfix/resolve/load_hints.hpp"
#include "wheelfix/resolve/modules.hpp"

namespace wheelfix::resolve {

using CatalogueProviders = std::vector<const gpu::Provider*>;

class Installation {
 public:
  explicit Installation(std::vector<tree::Tree> checked, std::vector<tree::Tree> other_packages = {},
                        CatalogueProviders promised = {});
  explicit Installation(const tree::Tree& checked, std::vector<tree::Tree> other_packages = {},
                        CatalogueProviders promised = {})
      : Installation(std::vector{checked}, std::move(other_packages), std::move(promised)) {}

  [[nodiscard]] const std::vector<tree::Tree>& trees() const { return trees_; }
  /// The first of those, which for most commands is the only one.
  [[nodiscard]] const tree::Tree& tree() const { return trees_.front(); }
  /// Those of the trees, and then the neighbours'.
  [[nodiscard]] const std::vector<Distribution>& distributions() const { return *distributions_; }
  /// The first of this name, or null.
  [[nodiscard]] const Distribution* distribution(const std::string& name) const;
  /// The distribution that has a library. Where several environments have one of that name, it is the right one.
  [[nodiscard]] const Distribution& distribution_of(const Library& library) const;
  /// An editable one has a part in its site, and a part in its project.
  [[nodiscard]] std::vector<const Distribution*> distributions_named(const std::string& name) const;
  /// The trees' programs and libraries, sorted by location, so that no result depends on the order of members.
  [[nodiscard]] const std::vector<LibraryPtr>& own() const { return own_; }
  [[nodiscard]] const std::vector<tree::Tree>& other_packages() const { return other_packages_; }
  [[nodiscard]] const CatalogueProviders& promised() const { return promised_; }

  /// What lies at a location under a library's name, sound or not, or null.
  [[nodiscard]] LibraryPtr at(const std::string& location) const;
  /// The distribution of the file at a location, without reading that. Empty for one that is only promised.
  [[nodiscard]] std::string distribution_at(const std::string& location) const;
  /// Where a file whose name matches lies or is promised: the tree's own first.
  [[nodiscard]] Strings locate(const std::string& glob) const;
  /// Every file that is named as a library, the neighbours' too, none of which is read for this.
  [[nodiscard]] std::vector<LibraryPtr> all() const;
  /// The tree's own libraries that have this file name or SONAME.
  [[nodiscard]] std::vector<LibraryPtr> own_named(const std::string& name) const;
  /// The metadata of a distribution that is in the tree or a neighbour, or null.
  [[nodiscard]] const wheel::Package* package(const std::string& name) const;
  /// "torch 2.11.0".
  [[nodiscard]] std::string describe(const std::string& distribution) const;
  /// The judged distributions that list the library at a location, in order.
  [[nodiscard]] Strings owners_of(const std::string& location) const;
  [[nodiscard]] PythonLoadHints& load_hints(const gpu::Catalogue& catalogue) const;
  [[nodiscard]] const Modules& modules() const;
  /// The neighbours' files whose names match, but for those that it has given before.
  std::vector<LibraryPtr> take_for_prefetch(const std::string& glob) const;

  /// Follows the request's search path. Nothing if that leads to no file; missing if it leads to one that is no
  /// library.
  [[nodiscard]] std::optional<Resolution> search(const Request& request, const std::string& arch) const;
  /// The directories in which `search` looks.
  [[nodiscard]] Strings places_searched(const Request& request) const;

 private:
  void add(const tree::Tree& tree, Origin origin, std::span<Distribution> distributions);
  [[nodiscard]] bool has_directory(const std::string& path) const;
  /// Resolves `..` as the kernel would: nothing, if it steps back out of a directory that does not exist.
  [[nodiscard]] const std::optional<std::string>& normalise_directory(const std::string& path) const;

  std::vector<tree::Tree> trees_;
  std::vector<tree::Tree> other_packages_;
  CatalogueProviders promised_;
  std::vector<LibraryPtr> own_;
  std::unordered_map<std::string, std::vector<LibraryPtr>> own_by_name_;
  std::map<std::string, Strings> locations_by_name_;
  std::set<std::string> directories_;  ///< each ends with a slash; those above them are implied

  std::shared_ptr<const std::vector<Distribution>> distributions_;  ///< shared, so that pointers to them outlive a copy
  std::multimap<std::string, const Distribution*> by_name_;
  std::multimap<std::string, std::string> owners_;
  // These only remember answers.
  mutable std::shared_ptr<PythonLoadHints> load_hints_;
  mutable std::shared_ptr<const Modules> modules_;
  mutable std::unordered_map<std::string, LibraryPtr> libraries_;
  mutable std::unordered_map<std::string, std::optional<std::string>> normalised_;
  mutable std::set<std::string> prefetched_;
};

/// Whether slimming a file needs `--modify-vendor`: the catalogue knows it as a vendor's, or its distribution has a
/// proprietary licence. A wheel is usually the user's own, so there the licence counts only if it is NVIDIA's.
bool is_vendor_file(const std::string& name, const Installation& installation, const gpu::Catalogue& catalogue);

/// A promised library at one of its distribution's locations.
LibraryPtr stub_from_catalogue(const std::string& location, const gpu::Provider& distribution);
/// Whether some major version meets both specifiers.
bool major_versions_overlap(std::string_view a, std::string_view b);
/// The catalogue's distributions that a requirement installs directly: by its name, or by an extra of their group's
/// metapackage.
CatalogueProviders providers_required_by(const wheel::Requirement& requirement, const gpu::Catalogue& catalogue);
/// A tree with its neighbours and all that their requirements promise, besides what is `promised` anyway.
Installation install(const tree::Tree& own, const std::vector<tree::Tree>& other_packages, const std::string& arch,
                     const gpu::Catalogue& catalogue, CatalogueProviders promised = {});
Installation install(const std::vector<tree::Tree>& own, const std::vector<tree::Tree>& other_packages,
                     const std::string& arch, const gpu::Catalogue& catalogue, CatalogueProviders promised = {});

/// Starts reading the libraries that `take` gives for these names, the largest first. What a library
/// needs shows only once all of it is inflated, so the needs and companions that the catalogue expects start too.
void prefetch(Strings names, const std::function<std::vector<LibraryPtr>(const std::string&)>& libraries_matching,
              const gpu::Catalogue& catalogue, Workers& workers);

}  // namespace wheelfix::resolve
