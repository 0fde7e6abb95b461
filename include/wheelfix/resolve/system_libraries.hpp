// Looks up the libraries of a System. `bundle`, `show`, `tree` and `doctor` search here; `check` never does.
#pragma once

#include <map>
#include <optional>
#include <unordered_map>

#include "wheelfix/policy/policy.hpp"
#include "wheelfix/resolve/installation.hpp"
#include "wheelfix/system/system.hpp"

namespace wheelfix::resolve {

class SystemLibraries {
 public:
  /// Returns the file at a path that has no symlinks, or null. Tests pass a function that does not use the disk.
  using Files = std::function<tree::FilePtr(const std::string& path)>;

  explicit SystemLibraries(System system, Files files = {});

  [[nodiscard]] const System& system() const { return *system_; }

  /// Returns a copy that resolves paths inside an on-disk tree to that tree's version of each file. `installation` must
  /// outlive the copy.
  [[nodiscard]] SystemLibraries with_installation(const Installation& installation) const;

  /// Returns a copy that searches exactly as ld.so does: it sees `ld.so.conf` only through `ld.so.cache`, and stops at
  /// a file that is not valid ELF. The default search, which is for bundling, is more lenient.
  [[nodiscard]] SystemLibraries as_loader() const;
  /// Returns a copy that hides the files that are in `before` but not in `after`.
  [[nodiscard]] SystemLibraries without(const tree::Tree& before, const tree::Tree& after) const;

  /// Returns the directories of LD_LIBRARY_PATH and similar settings.
  [[nodiscard]] SearchPath environment_path() const;
  /// Returns the file at a path, even if it is not a valid library, or null.
  LibraryPtr open(const std::string& path);
  /// Returns the library at `path`, or null if it is missing, invalid or for another platform. If the file exists but
  /// is skipped, the reason is added to `tried`.
  LibraryPtr loadable(const std::string& path, const policy::Platform& platform, Strings& tried);
  /// Like `loadable`, but also skips stubs that exist only to be linked against.
  LibraryPtr usable(const std::string& path, const policy::Platform& platform, Strings& tried);

  enum class Stubs : bool { skip, accept };
  /// Searches only the request's directories.
  Resolution find_on_path(const Request& request, const policy::Platform& platform, Stubs stubs);
  /// Searches in the loader's order: the request's directories, `ld.so.cache`, and the system directories.
  Resolution find(const Request& request, const policy::Platform& platform, Stubs stubs = Stubs::skip);

 private:
  LibraryPtr open_uncached(const std::string& path);
  /// Stores the library at `path` in `resolution`, if it is acceptable. Returns whether the search ends there.
  bool try_path(const std::string& path, const Reason& reason, const policy::Platform& platform, Stubs stubs,
                Resolution& resolution);

  std::shared_ptr<const System> system_;
  Files files_;
  const Installation* own_ = nullptr;
  std::set<std::string> removed_;
  bool is_loader_ = false;
  std::vector<SearchDirectory> environment_;

  std::map<std::pair<policy::Libc, std::string>, Strings> system_directories_;
  std::unordered_map<std::string, LibraryPtr> by_path_;
  std::unordered_map<std::string, tree::FilePtr> by_real_path_;
  std::unordered_map<tree::FilePtr, bool> is_link_time_stub_;
};

}  // namespace wheelfix::resolve
