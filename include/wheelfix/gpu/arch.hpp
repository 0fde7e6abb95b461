// GPU architectures, and which device code runs on which GPU. The exceptions are data, in data/gpus.toml.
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
  std::string suffix{};  ///< "a" or "f"; for AMD, the processor's whole name
  Strings features{};    ///< AMD's, such as "xnack+". One that is not named may be on or off

  /// "sm_90a", "compute_90", "gfx942".
  [[nodiscard]] std::string name() const;
  /// The name with any features: "gfx90a:xnack+".
  [[nodiscard]] std::string full_name() const;
  /// Whether code for this architecture runs on `gpu`. A `gpu` that is itself PTX stands for that GPU and all later
  /// ones, so only PTX serves it.
  [[nodiscard]] bool serves(const Arch& gpu) const;
  /// Whether this is desktop machine code that the Tegra `gpu` runs under some toolkits only.
  [[nodiscard]] bool may_serve(const Arch& gpu) const;
  /// Whether it is newer than data/gpus.toml, so that nothing is known of the GPUs that it serves but for its own.
  [[nodiscard]] bool is_unknown() const;
  auto operator<=>(const Arch&) const = default;
};
using Archs = std::vector<Arch>;

/// Reads AMD's `gfx90a:xnack-`.
Arch amd_target(std::string_view text);

/// What a list of GPUs asks for.
struct ArchList {
  Archs gpus{};
  /// In CMake's lists a bare `90` means PTX too. It is kept where there is some, and not missed where there is none.
  Archs implied_ptx{};

  [[nodiscard]] bool empty() const { return gpus.empty(); }
};

/// Reads `sm_80,sm_90a`, `gfx942`, PyTorch's `8.0;8.6+PTX` or CMake's `75-real;90-virtual`.
ArchList parse_arch_list(const Strings& lists);
Archs parse_archs(const Strings& lists);
Strings names_of(const Archs& archs);

/// Whether a data file is for one of these GPUs or for all, going by the `gfx` names in its path.
bool data_serves(const std::string& path, const Archs& gpus);
/// The GPUs that some of these data files are specially for.
Archs served_by_data(const Strings& paths, const Archs& gpus);

}  // namespace wheelfix::gpu
