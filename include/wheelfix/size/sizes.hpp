// Breaks down the size of a wheel or directory, and estimates how much each option would save.
#pragma once

#include "wheelfix/gpu/catalogue.hpp"
#include "wheelfix/resolve/devices.hpp"
#include "wheelfix/resolve/graph.hpp"
#include "wheelfix/system/system.hpp"
#include "wheelfix/tree/tree.hpp"

namespace wheelfix::size {

struct Size {
  std::uint64_t installed = 0;
  std::uint64_t packed = 0;  ///< the compressed size in the wheel, which is an estimate for part of a file

  Size& operator+=(Size more);
};
using Sizes = std::map<std::string, Size>;

Size size_of(const tree::File& file);
Sizes sizes_by_arch(const tree::Tree& tree, const std::vector<resolve::DeviceFile>& devices);
/// Returns the size of the symbol tables and debug information in each file.
Sizes strippable_sizes(const tree::Tree& tree, Workers& workers);

/// Counts files that no RECORD lists under "(no distribution)". Returns an empty map if the tree has no distributions.
Sizes sizes_by_distribution(const tree::Tree& tree);

/// Returns the on-disk `tree` with only the first name of each hard-linked file, so that each is counted once.
tree::Tree without_duplicate_hard_links(const tree::Tree& tree, const Sysroot& root);
/// Returns the names of the libraries that wheelfix replaced with stubs.
Strings stubs_in(const tree::Tree& tree);
/// Returns the libraries that the tree loads only if they are installed.
Strings optional_libraries_of(const tree::Tree& tree);

/// Libraries that have the same name and major version, ignoring any hash that a repair tool added.
struct Duplicate {
  Strings files;
  std::uint64_t wasted = 0;  ///< the total size of all copies but the largest
  bool identical = false;
};
/// Returns the duplicates, sorted by wasted size, largest first.
std::vector<Duplicate> find_duplicates(const tree::Tree& tree);

struct Saving {
  std::string option;  ///< as written on the command line
  Size own{};
  Size vendor{};  ///< the additional saving with `--modify-vendor`
};

/// Omits options that would save 1% or less. Each is estimated on its own, so the savings cannot be added up.
std::vector<Saving> estimate_savings(const tree::Tree& tree, const std::vector<resolve::DeviceFile>& devices,
                                     const gpu::Catalogue& catalogue, Workers& workers);
/// Returns a text such as "3.0 MiB, or 1.2 GiB with `--modify-vendor`".
std::string describe(const Saving& saving);

/// Images based on NVIDIA's contain a whole CUDA toolkit, and the wheels installed in them usually provide a second
/// one.
struct UnusedToolkit {
  std::string directory;
  std::uint64_t size = 0;  ///< the total size of the libraries in `directory`
};

/// Returns the system's CUDA library directories from which `graph` loads nothing. Returns none unless `graph` loads
/// CUDA libraries from the installed packages.
std::vector<UnusedToolkit> find_unused_toolkits(const resolve::Graph& graph, const System& system,
                                                const gpu::Catalogue& catalogue);

}  // namespace wheelfix::size
