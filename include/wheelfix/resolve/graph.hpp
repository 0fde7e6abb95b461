// The "resolve" step: every root of a wheel, each loaded alone.
#pragma once

#include <optional>

#include "wheelfix/resolve/host.hpp"
#include "wheelfix/resolve/outside.hpp"
#include "wheelfix/resolve/site.hpp"

namespace wheelfix::resolve {

struct Graph {
  policy::Platform platform;
  std::vector<Load> loads;
};

/// The roots are extension modules, programs, and files that no other needs or has as a companion.
/// Files for another platform are left out.
Graph load_roots(const Site& site, const policy::Platform& platform, const gpu::Catalogue& catalogue, Finder& finder);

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
