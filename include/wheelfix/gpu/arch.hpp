// GPU architectures, and which device code runs on which GPU. The exceptions are data, in data/gpus.toml.
#pragma once

#include <compare>
#include <string>
#include <vector>

#include "wheelfix/io/text.hpp"

namespace wheelfix::gpu {

enum class Code : std::uint8_t {
  cubin,  ///< NVIDIA machine code (SASS)
  ptx,    ///< NVIDIA's portable code, which the driver compiles
  lto,    ///< NVIDIA's intermediate code for linking, which cannot run on a GPU by itself
  amd,
};

/// The target architecture of some device code, or a GPU that the user names.
struct Arch {
  Code code = Code::cubin;
  unsigned number = 0;   ///< 90 for sm_90
  std::string suffix{};  ///< "a" or "f"; for AMD, the full processor name
  Strings features{};    ///< AMD features, such as "xnack+"; an unlisted feature may be on or off

  /// Returns a name such as "sm_90a", "compute_90" or "gfx942".
  [[nodiscard]] std::string name() const;
  /// Returns the name with any features, such as "gfx90a:xnack+".
  [[nodiscard]] std::string full_name() const;
  /// Returns true if code for this architecture runs on `gpu`. If `gpu` is itself PTX, it means that GPU and all later
  /// ones, which only PTX supports.
  [[nodiscard]] bool supports(const Arch& gpu) const;
  /// Returns true if this is a desktop cubin that runs on the Tegra `gpu` only with some toolkits.
  [[nodiscard]] bool may_run_on(const Arch& gpu) const;
  /// Returns true if this architecture is newer than data/gpus.toml, so it is unknown which other GPUs run its code.
  [[nodiscard]] bool is_unknown() const;
  auto operator<=>(const Arch&) const = default;
};
using Archs = std::vector<Arch>;

/// Parses an AMD target ID such as `gfx90a:xnack-`.
Arch amd_target(std::string_view text);

/// A parsed list of GPU architectures.
struct ArchList {
  Archs gpus{};
  /// The PTX that a bare `90` implies in a CMake list. This PTX is kept if it is present, but is not required.
  Archs implied_ptx{};

  [[nodiscard]] bool empty() const { return gpus.empty(); }
};

/// Parses `sm_80,sm_90a`, `gfx942`, PyTorch's `8.0;8.6+PTX` or CMake's `75-real;90-virtual`.
ArchList parse_arch_list(const Strings& lists);
Archs parse_archs(const Strings& lists);
Strings names_of(const Archs& archs);

/// Returns true if a data file is for one of these GPUs or for all GPUs, according to the `gfx` names in its path.
bool data_matches_gpus(const std::string& path, const Archs& gpus);
/// Returns the GPUs in `gpus` that have their own architecture-specific data file in `paths`.
Archs gpus_with_data(const Strings& paths, const Archs& gpus);

}  // namespace wheelfix::gpu
