// The "resolve" step: every root of a wheel, each loaded alone.
#pragma once

#include <optional>

#include "wheelfix/policy/policy.hpp"
#include "wheelfix/resolve/host.hpp"
#include "wheelfix/resolve/site.hpp"

namespace wheelfix::resolve {

struct Graph {
  policy::Platform platform;
  std::vector<Load> loads;
};

/// The roots are extension modules, programs, and files that no other needs or has as a companion.
/// Files for another platform are left out.
Graph load_roots(const Site& site, const policy::Platform& platform, const gpu::Catalogue& catalogue, Finder& finder);

/// What stays outside any wheel.
struct Outside {
  const gpu::Catalogue& catalogue;
  policy::Platform platform;
  Strings excluded{};
  std::optional<policy::Policy> policy = widest_policy(platform);

  static std::optional<policy::Policy> widest_policy(const policy::Platform& platform);
  /// Driver, excluded or interpreter: the classes that come before a look in the wheel.
  [[nodiscard]] std::optional<Answer> first(const std::string& name) const;
  /// Platform or host: the classes that come after.
  [[nodiscard]] std::optional<Answer> last(const std::string& name) const;
};

Answer excluded_by(const std::string& glob);

/// Follows the request's search path through the installation. The answer has no library if that finds none.
Answer search_site(const Site& site, const Request& request, const policy::Platform& platform);
/// Of files that match a companion's pattern, the names that would be dlopened: a file's SONAME, where that is there.
Strings names_to_open(const std::vector<LibraryPtr>& files);

/// The module that `--preload` generates.
constexpr std::string_view kPreloadModule = "_wheelfix_preload";

/// Loads the wheel as a machine would that has nothing but the platform's libraries, a driver, and `site`.
/// With a `host`, what is missing there is sought on this machine too.
Graph load_installed(const Contents& contents, const Site& site, const Outside& outside, Host* host = nullptr);
/// Loads a file of this machine as its own loader would.
Load load_on_host(const LibraryPtr& root, const gpu::Catalogue& catalogue, const Strings& excluded, Host& host);

}  // namespace wheelfix::resolve
