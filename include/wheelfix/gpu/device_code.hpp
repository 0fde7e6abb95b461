// Lists the device code in a library. Each translation unit produces a container (a CUDA fatbin or a HIP offload
// bundle) with one image for each architecture. The runtime selects an image from each container independently.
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
  Range range;      ///< the image's file range; for CUDA, this includes its header
  Range listing{};  ///< for HIP, the image's entry in the bundle's header
  Codec codec = Codec::other;
  unsigned version = 0;  ///< the PTX ISA version: 87 for 8.7
};

struct Container {
  Range range;
  std::vector<DeviceImage> images{};
  bool hip = false;
  bool relocatable = false;  ///< built with `-rdc`, and never loaded directly
  bool prunable = true;
  bool compressed = false;        ///< a HIP bundle compressed as one stream; image sizes are estimates
  bool among_data = false;        ///< found by scanning, outside the standard device code sections
  bool named = false;             ///< host code may refer to it directly; set only by `start_rewriting`
  bool concatenated = false;      ///< some images share one compressed stream; their sizes are estimates
  bool has_unknown_kind = false;  ///< has an unknown kind of entry, such as tile code, that `images` omits
  bool is_blank = false;          ///< its cubins define no code or data, as in the fatbin of nvcc's device link step

  [[nodiscard]] bool supports(const Arch& gpu) const;
};

struct DeviceCode {
  std::vector<Container> containers;
  bool unrecognised = false;  ///< some of the device code is in an unknown format

  [[nodiscard]] bool supports(const Arch& gpu) const;
  /// Returns the architectures of all images, without AMD features.
  [[nodiscard]] std::set<Arch> archs() const;
  [[nodiscard]] std::map<Arch, std::uint64_t> bytes_by_arch(bool relocatable) const;
};

enum class Search : bool { usual_sections, all_data };
/// Lists the device code in `content`, which must be an ELF file.
DeviceCode read_device_code(const Content& content, Search search = Search::all_data);

/// Returns true for the name of a standalone device code file that is loaded at run time: a `.cubin` or a `.fatbin`.
bool is_standalone_device_file(const std::string& name);
DeviceCode read_loose_device_code(const Content& content);

}  // namespace wheelfix::gpu
