// Computes the oldest NVIDIA driver that a file can work with. The result is a lower bound: calls to functions that a
// later driver added are not detected.
#pragma once

#include "wheelfix/gpu/device_code.hpp"

namespace wheelfix::gpu {

/// The value of `--driver` for a system that has no GPU driver at all.
constexpr std::string_view kNoDriver = "none";

struct DriverNeed {
  std::string version{};    ///< empty if no requirement was detected
  std::string why{};        ///< the reason, as a clause that can follow "since"
  std::string unchecked{};  ///< a feature newer than data/gpus.toml, which may need a later driver; a finding's subject

  /// Adopts the version and reason of `other` if its version is newer. Also copies `unjudged`, unless it is already
  /// set.
  void raise_to(const DriverNeed& other);
};

/// Returns the numbers of the NVIDIA GPUs that the toolkits in data/gpus.toml introduced.
std::vector<unsigned> known_gpus();
/// Returns true for an unversioned library name that only the driver's development package installs.
bool is_development_name(const std::string& library);

bool is_driver_version(const std::string& text);
/// Compares only the components that both versions have, so "580" matches any driver of that branch.
bool is_older_driver(const std::string& version, const std::string& other);

DriverNeed driver_for_runtime(unsigned cuda_major);
/// Returns the oldest CUDA version that shipped with this driver or a later one, such as "13.0". Returns an empty
/// string if `driver` is empty.
std::string cuda_for_driver(const std::string& driver);
/// Returns the driver that shipped with a CUDA version such as "13.0", or "" if the version is unknown.
std::string driver_for_cuda(const std::string& cuda);
DriverNeed driver_for_zstd();
/// Returns the CUDA major version that built the code, or 0 if it is unknown. The CUDA runtime is usually linked
/// statically, so the device code is the only evidence.
unsigned toolkit_of(const Content& content, const DeviceCode& code);
/// Returns the driver that the code needs to run on all of `gpus`. If `gpus` is empty, returns the lowest requirement
/// among the GPUs that the code targets.
DriverNeed driver_for_code(const DeviceCode& code, const Archs& gpus);

}  // namespace wheelfix::gpu
