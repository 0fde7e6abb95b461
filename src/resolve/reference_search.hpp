// The state that the scans of `find_references` share. references.cpp explains the approach.
#pragma once

#include <map>
#include <mutex>
#include <set>

#include "wheelfix/resolve/references.hpp"

namespace wheelfix::resolve {

/// Holds the files that are about to be removed (the targets), indexed by each name that can refer to them, and the
/// references found so far.
class ReferenceSearch {
 public:
  using Files = std::vector<const InstalledFile*>;

  ReferenceSearch(const std::vector<InstalledFile>& targets, const Installation& installed,
                  const gpu::Catalogue& gpu_catalogue);

  /// Returns the targets with this base name.
  [[nodiscard]] const Files& files_named(const std::string& name) const;
  [[nodiscard]] const Files& files_of_module(const std::string& module) const;
  /// Returns the target libraries that `name` may refer to. A longer or shorter version suffix also matches, unless
  /// some file has exactly that name.
  [[nodiscard]] Files libraries_named(const std::string& name) const;
  /// Returns the targets in a directory of this name, if removing them leaves the directory empty.
  [[nodiscard]] const Files& in_directory_named(const std::string& name) const;

  /// Whether the installation has a library of this name that is not a target.
  [[nodiscard]] bool has_other_library(const std::string& name) const;
  [[nodiscard]] bool has_other_module(const std::string& module) const;
  /// Whether the distribution owns one of the targets, so that its own code could refer to it.
  [[nodiscard]] bool concerns(const Distribution& distribution) const { return owners_.contains(distribution.name); }

  /// Records a reference, unless a file refers to itself. Thread-safe.
  void add(const InstalledFile& file, FileReference reference);
  [[nodiscard]] bool is_referenced(const InstalledFile& file) const { return referenced_.contains(&file); }
  std::vector<FileReference> finish() &&;

  const std::vector<InstalledFile>& files;
  const Installation& installation;
  const gpu::Catalogue& catalogue;
  Files libraries;
  bool has_modules = false;

 private:
  using Index = std::map<std::string, Files>;

  void index_directories();

  Index by_name_;
  Index by_module_;
  Index by_stem_;
  Index by_directory_;
  std::set<std::string> locations_;
  std::set<std::string> owners_;
  std::set<std::string> other_libraries_;

  std::mutex mutex_;
  std::vector<FileReference> references_;
  std::set<const InstalledFile*> referenced_;
};

/// Adds the references from DT_NEEDED, the catalogue's companions and data, and strings.
void scan_elf_files(ReferenceSearch& search, Workers& workers);

/// Adds the references from imports, strings and entry points. It must run last, because its fallbacks apply to targets
/// that nothing else refers to.
void scan_python(ReferenceSearch& search, Workers& workers);

}  // namespace wheelfix::resolve
