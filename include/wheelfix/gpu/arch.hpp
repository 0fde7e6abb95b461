// GPU architectures, and which device code runs on which GPU.
#pragma once

#include <compare>
#include <string>
#include <vector>

#include "wheelfix/io/text.hpp"

namespace wheelfix::gpu {

enum class Code : std::uint8_t {
  cubin,  ///< NVIDIA machine code
  ptx,    ///< NVIDIA's portable code, which the driver compiles
  lto,    ///< NVIDIA's intermediate code for linking, which serves no GPU by itself
  amd,
};

/// What a piece of device code is built for, or a GPU that the user names.
struct Arch {
  Code code = Code::cubin;
  unsigned number = 0;   ///< 90 for sm_90
  std::string suffix{};  ///< "a" or "f"; for AMD, the whole name

  /// "sm_90a", "compute_90", "gfx942".
  [[nodiscard]] std::string name() const;
  /// Whether code for this architecture runs on `gpu`. Only PTX serves a `gpu` that is itself PTX.
  [[nodiscard]] bool serves(const Arch& gpu) const;
  auto operator<=>(const Arch&) const = default;
};
using Archs = std::vector<Arch>;

/// Reads `sm_80,sm_90a`, `gfx942`, PyTorch's `8.0;8.6+PTX` or CMake's `75-real;90-virtual`.
Archs parse_archs(const Strings& lists);
Strings names_of(const Archs& archs);

/// Whether a data file is for one of these GPUs or for all, going by the `gfx` names in its path.
bool data_serves(const std::string& path, const Archs& gpus);
/// The GPUs that some of these data files are specially for.
Archs served_by_data(const Strings& paths, const Archs& gpus);

}  // namespace wheelfix::gpu
