// One call of `who_names`: the files that it asks about, by each name that they answer to, and the answers so far.
#pragma once

#include <map>
#include <mutex>
#include "wheelfix/resolve/who_names.hpp"

namespace wheelfix::resolve {

class Inquiry {
 public:
  using Files = std::vector<const InstalledFile*>;

  Inquiry(const std::vector<InstalledFile>& asked, const Installation& whole, const gpu::Catalogue& known);

  /// By the last part of its name.
  [[nodiscard]] const Files& called(const std::string& name) const;
  [[nodiscard]] const Files& modules_called(const std::string& module) const;
  /// The libraries that a name may stand for, with more or less of its version, unless another file has just that name.
  [[nodiscard]] Files libraries_called(const std::string& name) const;
  /// Those in a directory of this name, if nothing else is left in that.
  [[nodiscard]] const Files& in_directory_called(const std::string& name) const;

  /// Whether the installation has a library of this name that is not asked about.
  [[nodiscard]] bool has_other_library(const std::string& name) const;
  [[nodiscard]] bool has_other_module(const std::string& module) const;
  /// Whether the distribution's own code could be naming one of the files.
  [[nodiscard]] bool concerns(const Distribution& distribution) const { return owners_.contains(distribution.name); }

  /// Any thread may add. A file that names itself does not count.
  void add(const InstalledFile& file, Naming naming);
  [[nodiscard]] bool is_named(const InstalledFile& file) const { return named_.contains(&file); }
  std::vector<Naming> finish() &&;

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
  std::vector<Naming> namings_;
  std::set<const InstalledFile*> named_;
};

// Each of these adds the references of some kinds.

/// elf_namings.cpp: DT_NEEDED, the catalogue's companions and data, and strings.
void ask_elf_files(Inquiry& inquiry, Workers& workers);
/// python_namings.cpp: imports, strings and entry points. It comes last, as it has the last resorts.
void ask_python(Inquiry& inquiry, Workers& workers);

}  // namespace wheelfix::resolve
