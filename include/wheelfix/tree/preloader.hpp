// The libraries that a wheel's preloader loads. `bundle --preload` lists them in a manifest in the dist-info directory:
//
//     {"version": 1, "libraries": [["demo.libs/libplug.so"], ["nvidia/cu13/lib/libcudart.so.13"]]}
//
// Each library is a list of possible locations, relative to site-packages. Wheels from before the manifest was added
// have this list only in the generated module, as `_LIBRARIES`, with one library on each line.
#pragma once

#include "wheelfix/tree/tree.hpp"

namespace wheelfix::tree {

constexpr std::string_view kPreloadModule = "_wheelfix_preload";
/// The module that loads libraries from other wheels. It is only a fallback for when RPATH entries do not resolve to
/// them, so it has no manifest.
constexpr std::string_view kLinkModule = "_wheelfix_link";
constexpr std::string_view kPreloadManifest = "wheelfix-preload.json";

struct Preloader {
  Strings modules;                 ///< the generated files; empty if the wheel has no preloader
  std::vector<Strings> libraries;  ///< in load order
};

Preloader read_preloader(const Tree& tree);
std::string preload_manifest(const std::vector<Strings>& libraries);

}  // namespace wheelfix::tree
