// What the preloader in a wheel loads. `bundle --preload` writes it down in a manifest, in the dist-info directory:
//
//     {"version": 1, "libraries": [["demo.libs/libplug.so"], ["nvidia/cu13/lib/libcudart.so.13"]]}
//
// Each library has the places where it may lie, relative to site-packages. Wheels from before there was a manifest
// have the same list only in the generated module, as `_LIBRARIES`, with one library on each line.
#pragma once

#include "wheelfix/tree/tree.hpp"

namespace wheelfix::tree {

constexpr std::string_view kPreloadModule = "_wheelfix_preload";
/// It loads linked libraries only where search paths cannot lead to them, and so has no manifest.
constexpr std::string_view kLinkModule = "_wheelfix_link";
constexpr std::string_view kPreloadManifest = "wheelfix-preload.json";

struct Preloader {
  Strings modules;                 ///< the generated members; none if the wheel has no preloader
  std::vector<Strings> libraries;  ///< in the order of loading
};

Preloader read_preloader(const Tree& tree);
std::string preload_manifest(const std::vector<Strings>& libraries);

}  // namespace wheelfix::tree
