// What is installed, and which package owns a file. This is the only code that looks for site-packages directories,
// `*.dist-info`, `*.egg-info` and `conda-meta`, so every command gets the same answer as pip and `importlib.metadata`.
//
// Paths are interpreted inside the given `Sysroot`. Nothing here is thread-safe.
#pragma once

#include <map>
#include <optional>

#include "wheelfix/system/sysroot.hpp"
#include "wheelfix/tree/tree.hpp"

namespace wheelfix::tree {

/// The content of `direct_url.json`: where a distribution was installed from, if not from an index.
struct DirectUrl {
  std::string url{};
  std::string vcs{};  ///< "git", if the URL is a repository
  std::string commit{};
  std::string subdirectory{};
  bool is_editable = false;

  /// Returns the path of a `file:` URL, or "".
  [[nodiscard]] std::string local_path() const;
};

/// A `.dist-info` or an `.egg-info`. Its files are read on first use.
class InstalledDist {
 public:
  InstalledDist(std::string path, Sysroot root) : path_(std::move(path)), root_(std::move(root)) {}

  [[nodiscard]] const std::string& path() const { return path_; }
  [[nodiscard]] std::string site() const { return directory_of(path_); }
  /// Returns the normalised name, derived from the directory's name.
  [[nodiscard]] std::string name() const;
  [[nodiscard]] bool is_egg_info() const { return path_.ends_with(".egg-info"); }
  [[nodiscard]] const wheel::Package& package() const;
  /// Returns the installer's name, such as "pip", "uv" or "conda", or "" if it is not recorded.
  [[nodiscard]] std::string installer() const;
  [[nodiscard]] DirectUrl direct_url() const;
  /// Returns the top-level import names, from `top_level.txt` and the distribution's name.
  [[nodiscard]] Strings top_level_names() const;

  /// RECORD is optional once a project is installed, and an `.egg-info` has none.
  [[nodiscard]] bool has_record() const { return !record_text().empty(); }
  [[nodiscard]] std::vector<Strings> record_rows() const;
  /// Returns the rows of RECORD whose path has this file name.
  [[nodiscard]] std::vector<Strings> record_rows_named(const std::string& file_name) const;
  /// Returns true if RECORD lists the file. Only the last component of `path` may be a symbolic link.
  [[nodiscard]] bool lists(const std::string& path) const;
  /// Returns the metadata, and the files that RECORD lists, relative to `base`. The files may have been deleted.
  [[nodiscard]] DistInfo describe(const std::string& base) const;
  /// Returns a tree of the distribution's existing files, which are read on first use.
  [[nodiscard]] Tree open() const;

 private:
  [[nodiscard]] const std::string& record_text() const;

  std::string path_;
  Sysroot root_;
  mutable std::optional<wheel::Package> package_;
  mutable std::optional<std::string> record_text_;
};

/// A directory into which distributions are installed.
class Site {
 public:
  /// Throws if the directory exists and cannot be listed.
  Site(std::string path, const Sysroot& root);

  [[nodiscard]] const std::string& path() const { return path_; }
  /// Returns one distribution for each name. If a name has several metadata directories, the last one installed is
  /// used.
  [[nodiscard]] const std::vector<InstalledDist>& distributions() const { return distributions_; }
  /// Returns the stale metadata directories, such as `pip install --upgrade --target` and Docker's COPY leave behind.
  [[nodiscard]] const std::vector<InstalledDist>& superseded() const { return superseded_; }
  /// Returns null if the distribution is not installed here.
  [[nodiscard]] const InstalledDist* find(const std::string& name) const;
  /// Returns the distributions whose RECORD lists the file, including superseded ones.
  [[nodiscard]] std::vector<const InstalledDist*> owners_of(const std::string& path) const;
  /// Returns `InstalledDist::describe` for each distribution, and then for each superseded one.
  [[nodiscard]] std::vector<DistInfo> describe(const std::string& base) const;

 private:
  void add(InstalledDist distribution, const Sysroot& root);

  std::string path_;
  std::vector<InstalledDist> distributions_;
  std::vector<InstalledDist> superseded_;
  std::map<std::string, std::size_t> by_name_;
};

/// Finds sites and the owners of files. It lists each directory once.
class SitePackages {
 public:
  explicit SitePackages(Sysroot root = Sysroot()) : root_(std::move(root)) {}

  const Site& at(const std::string& directory);
  /// Returns true if the directory has installed distributions. Distributions vendored inside another package, as in
  /// setuptools and Ray, do not count.
  bool is_site(const std::string& directory);
  /// Returns the sites that contain a path, nearest first.
  std::vector<const Site*> above(const std::string& path);
  /// Returns `above(path)`, or if that is empty, the sites of the prefix that contains the path: a RECORD can list
  /// files in the prefix's `bin` and `lib`.
  std::vector<const Site*> around(const std::string& path);
  /// Returns the distributions whose RECORD lists the file. Only the last component of `path` may be a symbolic link.
  std::vector<const InstalledDist*> owners_of(const std::string& path);
  /// Returns the distribution from the first of `directories` that has it, or null.
  const InstalledDist* find(const std::string& name, const Strings& directories);

 private:
  bool has_dist_info(const std::string& directory);

  Sysroot root_;
  std::map<std::string, Site> sites_;
  std::map<std::string, bool> is_site_;
  std::map<std::string, Strings> sites_by_prefix_;
};

/// Returns true if a directory's name ends in `-packages`, like `site-packages` and `dist-packages`.
bool is_named_as_site(std::string_view directory);
/// Returns the innermost `*-packages` directory that contains a path, or "".
std::string site_in_path(const std::string& path);
/// Returns the site-packages directories of a prefix, for all Python versions.
Strings sites_in_prefix(const std::string& prefix, const Sysroot& root);
/// Returns the `.dist-info` or `.egg-info` that is or contains the path, or "".
std::string metadata_directory_of(const std::string& path);
/// Returns true if a directory is a virtual environment or a conda prefix.
bool is_environment(const std::string& directory, const Sysroot& root);
/// Returns the innermost virtual environment or conda prefix that is or contains the path, or "".
std::string environment_containing(const std::string& path, const Sysroot& root);

/// A package's record in `conda-meta`.
struct CondaPackage {
  std::string prefix;
  std::string name;
  std::string version;
  std::string channel;  ///< as recorded, which may be a URL with credentials
  std::string url;
  std::string subdir;
  std::string cache_directory;  ///< where the package was extracted
  std::string build;
  Strings files{};    ///< relative to the prefix
  Strings depends{};  ///< such as "libzlib >=1.2.13,<2.0a0"
};

/// The state of the directory into which a conda package was extracted. Installed files are hard links to its files, so
/// writing to one changes both.
enum class CondaCache : std::uint8_t { intact, absent, corrupt };
/// Compares the sizes of the extracted files with the package's own list of them.
CondaCache cache_state_of(const CondaPackage& package, const Sysroot& root);

struct PixiEnvironment {
  std::string manifest;
  std::string name;
};
/// Returns nullopt unless pixi manages the prefix.
std::optional<PixiEnvironment> pixi_environment_of(const std::string& prefix, const Sysroot& root);

bool is_conda_prefix(const std::string& directory, const Sysroot& root);
/// Returns the conda prefix that is or contains the path, or "".
std::string conda_prefix_of(const std::string& path, const Sysroot& root);
/// Returns the paths of a prefix's package records.
Strings conda_records(const std::string& prefix, const Sysroot& root);
std::vector<CondaPackage> conda_packages(const std::string& prefix, const Sysroot& root);
/// Returns the files of all packages in a prefix, relative to it.
Strings conda_files(const std::string& prefix, const Sysroot& root);
/// Returns the tool that last changed the prefix: "conda", "mamba" or "micromamba".
std::string conda_program_of(const std::string& prefix, const Sysroot& root);
std::optional<CondaPackage> conda_owner_of(const std::string& path, const Sysroot& root);
/// Returns the first package of a prefix that has a file of this name, in any directory.
std::optional<CondaPackage> conda_package_with_file(const std::string& prefix, const std::string& file_name,
                                                    const Sysroot& root);

/// Returns the file that an edit of `path` must replace. Symbolic links are followed, except one that an installer made
/// and that points out of the environment: its target is in a cache, which other environments also use.
std::string file_to_replace(const std::string& path);
/// Returns true if a directory is uv's or conda's cache.
bool is_installers_cache(const std::string& directory);
/// Returns true for an installer's own bookkeeping files, such as `INSTALLER` and those in `conda-meta`.
bool is_installers_record(const std::string& path);

}  // namespace wheelfix::tree
