// The device code in a library. Each translation unit leaves a container (a CUDA fat binary or a HIP offload bundle)
// with one image for each architecture, and the runtime picks from each container alone.
#pragma once

#include <map>
#include <set>
#include <vector>

#include "wheelfix/gpu/arch.hpp"
#include "wheelfix/io/content.hpp"

namespace wheelfix::gpu {

/// How a CUDA image's code is stored.
enum class Codec : std::uint8_t { plain, lz4, zstd, other };

struct DeviceImage {
  Arch arch;
  Range range;      ///< of a CUDA image, with its header
  Range listing{};  ///< of a HIP image: its entry in the bundle's header
  Codec codec = Codec::other;
  unsigned version = 0;  ///< of PTX: 87 for 8.7
};

struct Container {
  Range range;
  std::vector<DeviceImage> images{};
  bool hip = false;
  bool relocatable = false;  ///< made with `-rdc`, and never loaded as it is
  bool prunable = true;
  bool compressed = false;        ///< a HIP bundle in one stream, whose images have only estimated sizes
  bool among_data = false;        ///< found by a search, outside the sections that are meant for containers
  bool named = false;             ///< host code may use it in ways of its own; only a `Rewritten` knows
  bool concatenated = false;      ///< some of its images share one stream, and have only estimated sizes
  bool has_unknown_kind = false;  ///< of entry, such as tile code, which is not among its images

  [[nodiscard]] bool serves(const Arch& gpu) const;
};

struct DeviceCode {
  std::vector<Container> containers;
  bool unrecognised = false;  ///< some of it has a layout that we do not know

  [[nodiscard]] bool serves(const Arch& gpu) const;
  /// Without AMD's features.
  [[nodiscard]] std::set<Arch> archs() const;
  [[nodiscard]] std::map<Arch, std::uint64_t> bytes_by_arch(bool relocatable) const;
};

enum class Search : bool { usual_sections, all_data };
/// The content must be an ELF file.
DeviceCode read_device_code(const Content& content, Search search = Search::all_data);

/// Whether a file is named as device code that a program loads at run time: a `.cubin` or a `.fatbin`.
bool is_loose_device_file(const std::string& name);
DeviceCode read_loose_device_code(const Content& content);

}  // namespace wheelfix::gpu
