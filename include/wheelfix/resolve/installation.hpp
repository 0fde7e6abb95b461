// Everything that is installed together, in `sys.path` order: the trees being checked, the other packages installed
// with them (`--with`), and the libraries that their requirements provide according to the catalogue. An Installation
// can represent a single wheel, a set of wheels or an environment.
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
  /// Returns the first checked tree, which for most commands is the only one.
  [[nodiscard]] const tree::Tree& tree() const { return trees_.front(); }
  /// Returns the distributions of the checked trees, followed by those of the other packages.
  [[nodiscard]] const std::vector<Distribution>& distributions() const { return *distributions_; }
  /// Returns the first distribution with this name, or null.
  [[nodiscard]] const Distribution* distribution(const std::string& name) const;
  /// Returns the distribution that contains the library, even if several environments have one of that name.
  [[nodiscard]] const Distribution& distribution_of(const Library& library) const;
  /// Returns all distributions with this name. An editable install has one in site-packages and one in its project.
  [[nodiscard]] std::vector<const Distribution*> distributions_named(const std::string& name) const;
  /// Returns the executables and libraries of the checked trees. They are sorted by location, so that no result depends
  /// on the order of files in an archive.
  [[nodiscard]] const std::vector<LibraryPtr>& own() const { return own_; }
  [[nodiscard]] const std::vector<tree::Tree>& other_packages() const { return other_packages_; }
  [[nodiscard]] const CatalogueProviders& promised() const { return promised_; }

  /// Returns the library at a location, or null. A file that is named like a library is returned even if it is invalid.
  [[nodiscard]] LibraryPtr at(const std::string& location) const;
  /// Returns the name of the distribution that owns the library at a location, without reading the file. Returns "" for
  /// a library that is known only from the catalogue.
  [[nodiscard]] std::string distribution_at(const std::string& location) const;
  /// Returns the locations of the libraries whose file names match, including those that the catalogue expects. The
  /// checked trees' libraries come first.
  [[nodiscard]] Strings locate(const std::string& glob) const;
  /// Returns all libraries, including those of the other packages, which are selected by name and not read.
  [[nodiscard]] std::vector<LibraryPtr> all() const;
  /// Returns the libraries of the checked trees that have this file name or SONAME.
  [[nodiscard]] std::vector<LibraryPtr> own_named(const std::string& name) const;
  /// Returns the metadata of the distribution with this name, or null.
  [[nodiscard]] const wheel::Package* package(const std::string& name) const;
  /// Returns the distribution's name and version: "torch 2.11.0".
  [[nodiscard]] std::string describe(const std::string& distribution) const;
  /// Returns the checked distributions that list the library at a location, in order.
  [[nodiscard]] Strings owners_of(const std::string& location) const;
  [[nodiscard]] PythonLoadHints& load_hints(const gpu::Catalogue& catalogue) const;
  [[nodiscard]] const Modules& modules() const;
  /// Whether importing the library's distribution always imports or opens the library.
  [[nodiscard]] bool loads_on_import(const Library& library, const gpu::Catalogue& catalogue) const;
  /// Returns the libraries of `--with` packages that match `glob`. Each is returned only once, so that it is prefetched
  /// only once.
  std::vector<LibraryPtr> take_for_prefetch(const std::string& glob) const;

  /// Searches the request's directories within the installation. Returns nullopt if no file is found, and a `missing`
  /// resolution if the search stops at a file that is not a valid library.
  [[nodiscard]] std::optional<Resolution> search(const Request& request, const std::string& arch) const;
  /// Returns the directories in which `search` looks, for display.
  [[nodiscard]] Strings places_searched(const Request& request) const;

 private:
  void add(const tree::Tree& tree, Origin origin, std::span<Distribution> distributions);
  [[nodiscard]] bool has_directory(const std::string& path) const;
  /// Resolves `..` as the kernel would. Returns nullopt if the path steps back out of a directory that does not exist.
  [[nodiscard]] const std::optional<std::string>& normalise_directory(const std::string& path) const;

  std::vector<tree::Tree> trees_;
  std::vector<tree::Tree> other_packages_;
  CatalogueProviders promised_;
  std::vector<LibraryPtr> own_;
  std::unordered_map<std::string, std::vector<LibraryPtr>> own_by_name_;
  std::map<std::string, Strings> locations_by_name_;
  std::set<std::string> directories_;  ///< each ends with a slash; parent directories are implied

  std::shared_ptr<const std::vector<Distribution>> distributions_;  ///< shared, so that pointers to them outlive a copy
  std::multimap<std::string, const Distribution*> by_name_;
  std::multimap<std::string, std::string> owners_;
  // Caches.
  mutable std::shared_ptr<PythonLoadHints> load_hints_;
  mutable std::shared_ptr<const Modules> modules_;
  mutable std::unordered_map<std::string, LibraryPtr> libraries_;
  mutable std::unordered_map<std::string, std::optional<std::string>> normalised_;
  mutable std::map<const Distribution*, OnImport> on_import_;
  mutable std::set<std::string> prefetched_;
};

/// Whether slimming a file requires `--modify-vendor`: the catalogue lists it as a vendor file, or its distribution has
/// a proprietary licence. A wheel is usually the user's own, so in a wheel only NVIDIA's licence counts.
bool is_vendor_file(const std::string& name, const Installation& installation, const gpu::Catalogue& catalogue);

/// Creates a placeholder for a library that the catalogue expects `distribution` to install at `location`.
LibraryPtr stub_from_catalogue(const std::string& location, const gpu::Provider& distribution);
/// Whether some major version satisfies both specifiers.
bool major_versions_overlap(std::string_view a, std::string_view b);
/// Returns the catalogue's distributions that a requirement installs directly: by its name, or through
/// their group's metapackage.
CatalogueProviders providers_required_by(const wheel::Requirement& requirement, const gpu::Catalogue& catalogue);
/// Builds an Installation from the checked trees and the other packages. The catalogue's distributions that any of them
/// requires, directly or indirectly, are added to `promised`.
Installation install(const tree::Tree& own, const std::vector<tree::Tree>& other_packages, const std::string& arch,
                     const gpu::Catalogue& catalogue, CatalogueProviders promised = {});
Installation install(const std::vector<tree::Tree>& own, const std::vector<tree::Tree>& other_packages,
                     const std::string& arch, const gpu::Catalogue& catalogue, CatalogueProviders promised = {});

/// Starts reading, largest first, the libraries that `libraries_matching` returns for these names. A library's
/// dependencies are known only once all of it is decompressed, so this also prefetches the DT_NEEDED and dlopen
/// dependencies that the catalogue expects.
void prefetch(Strings names, const std::function<std::vector<LibraryPtr>(const std::string&)>& libraries_matching,
              const gpu::Catalogue& catalogue, Workers& workers);

}  // namespace wheelfix::resolve
