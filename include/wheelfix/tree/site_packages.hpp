// What is installed, and which package owns a file. This is the only code that looks for site-packages directories,
// `*.dist-info`, `*.egg-info` and `conda-meta`, so every command gets the same answer as pip and `importlib.metadata`.
//
// Paths belong to the `Sysroot` that is given. Nothing here is thread-safe.
#pragma once

#include <map>
#include <optional>

#include "wheelfix/system/sysroot.hpp"
#include "wheelfix/tree/tree.hpp"

namespace wheelfix::tree {

/// Where a distribution was installed from, if not from an index. It is the content of `direct_url.json`.
struct DirectUrl {
  std::string url{};
  std::string vcs{};  ///< "git", if the URL is a repository
  std::string commit{};
  std::string subdirectory{};
  bool is_editable = false;

  /// The path of a `file:` URL, or "".
  [[nodiscard]] std::string local_path() const;
};

/// A `.dist-info` or an `.egg-info`. Its files are read on first use.
class InstalledDist {
 public:
  InstalledDist(std::string path, Sysroot root) : path_(std::move(path)), root_(std::move(root)) {}

  [[nodiscard]] const std::string& path() const { return path_; }
  [[nodiscard]] std::string site() const { return directory_of(path_); }
  /// The normalised name, taken from the directory's name.
  [[nodiscard]] std::string name() const;
  [[nodiscard]] bool is_egg_info() const { return path_.ends_with(".egg-info"); }
  [[nodiscard]] const wheel::Package& package() const;
  /// "pip", "uv", "conda", or "" if it is not recorded.
  [[nodiscard]] std::string installer() const;
  [[nodiscard]] DirectUrl direct_url() const;
  /// The names by which its packages and modules are imported, as far as its metadata says.
  [[nodiscard]] Strings top_level_names() const;

  /// RECORD is optional once a project is installed, and an `.egg-info` has none.
  [[nodiscard]] bool has_record() const { return !record_text().empty(); }
  /// The rows of RECORD whose path has this file name.
  [[nodiscard]] std::vector<Strings> record_rows_named(const std::string& file_name) const;
  /// Whether RECORD lists the file. Only the last part of `path` may be a symbolic link.
  [[nodiscard]] bool lists(const std::string& path) const;
  /// Its metadata and the files of its RECORD, relative to the directory `base`. They may have been deleted.
  [[nodiscard]] DistInfo describe(const std::string& base) const;
  /// Its files that exist, which are read when they are first needed.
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
  /// One for each name. Where a name is recorded more than once, this is the one that was installed last.
  [[nodiscard]] const std::vector<InstalledDist>& distributions() const { return distributions_; }
  /// The other records of those names, such as `pip install --upgrade --target` and Docker's COPY leave behind.
  [[nodiscard]] const std::vector<InstalledDist>& superseded() const { return superseded_; }
  /// Null if it is not installed here.
  [[nodiscard]] const InstalledDist* find(const std::string& name) const;
  /// The distributions whose RECORD lists the file, superseded ones too.
  [[nodiscard]] std::vector<const InstalledDist*> owners_of(const std::string& path) const;
  /// `InstalledDist::describe` for each distribution, and then for each superseded one.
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
  /// Whether the directory has installed distributions. Those inside another distribution's package, as setuptools and
  /// Ray have them, are vendored data and do not count.
  bool is_site(const std::string& directory);
  /// The sites that contain a path, the nearest first.
  std::vector<const Site*> above(const std::string& path);
  /// The same, or if there are none, the sites of the prefix that contains the path: a RECORD can list files in the
  /// prefix's `bin` and `lib`.
  std::vector<const Site*> around(const std::string& path);
  /// The distributions whose RECORD lists the file. Only the last part of `path` may be a symbolic link.
  std::vector<const InstalledDist*> owners_of(const std::string& path);
  /// The distribution in the first of the directories that has it, or null.
  const InstalledDist* find(const std::string& name, const Strings& directories);

 private:
  bool has_dist_info(const std::string& directory);

  Sysroot root_;
  std::map<std::string, Site> sites_;
  std::map<std::string, bool> is_site_;
  std::map<std::string, Strings> sites_by_prefix_;
};

/// Whether a directory is named `site-packages`, `dist-packages` or the like.
bool is_named_as_site(std::string_view directory);
/// The directory of that kind that contains a path, the innermost of several, or "".
std::string site_in_path(const std::string& path);
/// The site-packages directories of a prefix, for all versions of Python.
Strings sites_in_prefix(const std::string& prefix, const Sysroot& root);
/// The `.dist-info` or `.egg-info` that is or contains the path, or "".
std::string metadata_directory_of(const std::string& path);
/// Whether a directory is a virtual environment or a conda prefix.
bool is_environment(const std::string& directory, const Sysroot& root);
/// The innermost such directory that is or contains the path, or "".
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
  Strings files{};              ///< relative to the prefix
};

bool is_conda_prefix(const std::string& directory, const Sysroot& root);
/// The conda prefix that is or contains the path, or "".
std::string conda_prefix_of(const std::string& path, const Sysroot& root);
/// The paths of a prefix's package records.
Strings conda_records(const std::string& prefix, const Sysroot& root);
/// The files of all packages in a prefix, relative to it.
Strings conda_files(const std::string& prefix, const Sysroot& root);
/// "conda", "mamba" or "micromamba": the program that last changed the prefix.
std::string conda_program_of(const std::string& prefix, const Sysroot& root);
std::optional<CondaPackage> conda_owner_of(const std::string& path, const Sysroot& root);
/// The first package of a prefix that has a file of this name, in any directory.
std::optional<CondaPackage> conda_package_with_file(const std::string& prefix, const std::string& file_name,
                                                    const Sysroot& root);

/// The file that an edit of `path` replaces. That is the target of a symbolic link, unless an installer made the link
/// and it points out of the environment: such a target is in a cache, and other environments use it too.
std::string file_to_replace(const std::string& path);
/// Whether a directory is uv's or conda's cache.
bool is_installers_cache(const std::string& directory);
/// Whether an installer wrote the file to record what it did.
bool is_installers_record(const std::string& path);

}  // namespace wheelfix::tree
