// Where a tree's bytes go, and what each option would save.
#pragma once

#include "wheelfix/gpu/catalogue.hpp"
#include "wheelfix/resolve/devices.hpp"
#include "wheelfix/resolve/graph.hpp"
#include "wheelfix/system/system.hpp"
#include "wheelfix/tree/tree.hpp"

namespace wheelfix::size {

struct Size {
  std::uint64_t installed = 0;
  std::uint64_t packed = 0;  ///< in the wheel; for part of a member, an estimate

  Size& operator+=(Size more);
};
using Sizes = std::map<std::string, Size>;

Size size_of(const tree::File& file);
Sizes sizes_by_arch(const tree::Tree& tree, const std::vector<resolve::DeviceFile>& devices);
/// Symbol tables and debug information, by file.
Sizes strippable_sizes(const tree::Tree& tree, Workers& workers);

/// What no RECORD lists stands under "(no distribution)". Nothing if the tree has no distributions.
Sizes sizes_by_distribution(const tree::Tree& tree);

/// A tree on disk with only the first name of each file that has several.
tree::Tree without_second_links(const tree::Tree& tree, const Sysroot& root);
/// The names of the stubs that wheelfix has left in it.
Strings stubs_in(const tree::Tree& tree);

/// Libraries of one name, but for a hash.
struct Duplicate {
  Strings files;
  std::uint64_t wasted = 0;  ///< by all but the largest
  bool identical = false;
};
/// The most wasteful first.
std::vector<Duplicate> find_duplicates(const tree::Tree& tree);

struct Saving {
  std::string option;  ///< as on the command line
  Size own{};
  Size vendor{};  ///< what `--modify-vendor` would add
};

/// Without the options that would save under a hundredth. Each is reckoned alone, so they do not add up.
std::vector<Saving> estimate_savings(const tree::Tree& tree, const std::vector<resolve::DeviceFile>& devices,
                                     const gpu::Catalogue& catalogue, Workers& workers);
/// "3.0 MiB, or 1.2 GiB with `--modify-vendor`".
std::string describe(const Saving& saving);

// An image that starts from NVIDIA's has a whole CUDA in it, and its wheels mostly bring a second.

struct UnusedToolkit {
  std::string directory;
  std::uint64_t size = 0;  ///< of its libraries
};

/// The machine's directories of CUDA libraries from which the graph takes nothing, though it loads such libraries.
std::vector<UnusedToolkit> find_unused_toolkits(const resolve::Graph& graph, const System& system,
                                                const gpu::Catalogue& catalogue);

}  // namespace wheelfix::size
