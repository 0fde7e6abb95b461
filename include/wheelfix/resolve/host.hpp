// The libraries of this machine. `bundle` and `tree` look here; `check` never does.
#pragma once

#include <map>
#include <optional>

#include "wheelfix/resolve/loader.hpp"

namespace wheelfix::resolve {

class Host {
 public:
  /// `ldpaths`, if given, stands in for LD_LIBRARY_PATH and the system's directories.
  explicit Host(const std::optional<std::string>& ldpaths = std::nullopt);

  /// The directories that the environment puts in the search.
  [[nodiscard]] const std::vector<Directory>& environment_path() const { return environment_; }

  /// The library at `path`, unless it is absent, a stub, or for another platform. If it is passed over, `tried` says
  /// why.
  LibraryPtr usable(const std::string& path, const policy::Platform& platform, Strings& tried);
  /// Searches as the loader would: the request's directories, the loader's cache, the system's directories.
  Answer find(const Request& request, const policy::Platform& platform);

 private:
  std::vector<Directory> environment_;
  bool use_system_;
  std::optional<std::multimap<std::string, std::string>> cache_;
  std::map<std::string, LibraryPtr> opened_;
};

/// Whether a file is one of a toolkit's stand-ins for linking, which does nothing when it is called.
bool is_stub(const std::string& path);

}  // namespace wheelfix::resolve
