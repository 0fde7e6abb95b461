// The libraries of a Machine. `bundle`, `show` and `tree` look here; `check` never does.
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
  /// Gives the file at a path that has no link in it, or null. Tests pass one that needs no disk.
  using Files = std::function<tree::FilePtr(const std::string& path)>;

  explicit SystemLibraries(System system, Files files = {});

  [[nodiscard]] const System& machine() const { return *system_; }

  /// The same machine, with the files of a tree that lies on it as that tree has them. `installation` must outlive it.
  [[nodiscard]] SystemLibraries with_installation(const Installation& installation) const;

  /// The same machine, searched just as the loader does. It knows `ld.so.conf` only through its cache, and gives up at
  /// a file that is no ELF file. A search for something to bundle is more forgiving.
  [[nodiscard]] SystemLibraries as_loader() const;
  /// The same machine without the files that `after` has lost.
  [[nodiscard]] SystemLibraries without(const tree::Tree& before, const tree::Tree& after) const;

  /// The directories that the environment puts in the search.
  [[nodiscard]] SearchPath environment_path() const;
  /// Whatever lies at a path, or null.
  LibraryPtr open(const std::string& path);
  /// The library at `path`, unless it is absent or for another platform. If it is passed over, `tried` says why.
  LibraryPtr loadable(const std::string& path, const policy::Platform& platform, Strings& tried);
  /// The same, and it also skips stubs that exist only to be linked against.
  LibraryPtr usable(const std::string& path, const policy::Platform& platform, Strings& tried);

  enum class Stubs : bool { skip, accept };
  /// Searches the request's directories alone.
  Resolution find_on_path(const Request& request, const policy::Platform& platform, Stubs stubs);
  /// Searches as the loader would: the request's directories, the loader's cache, the system's directories.
  Resolution find(const Request& request, const policy::Platform& platform, Stubs stubs = Stubs::skip);

 private:
  LibraryPtr open_uncached(const std::string& path);
  /// Gives the answer the library at `path`, if that will do. Returns whether the search ends there.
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
