// The oldest NVIDIA driver that a file can work with. It is a lower bound: a call that a later driver added does not
// show.
#pragma once

#include "wheelfix/gpu/device_code.hpp"

namespace wheelfix::gpu {

struct DriverNeed {
  std::string version{};  ///< empty if nothing shows
  std::string why{};
  std::string unjudged{};  ///< what is newer than data/gpus.toml, and so may need a later driver still

  /// Takes the version of `other`, if that is newer, and what it leaves unjudged.
  void raise_to(const DriverNeed& other);
};

/// The NVIDIA GPUs that the toolkits in data/gpus.toml brought, by their numbers.
std::vector<unsigned> known_gpus();
/// Whether only a driver's development package has the library under this name.
bool is_development_name(const std::string& library);

bool is_driver_version(const std::string& text);
/// Compares as many numbers as both have, so that "580" stands for any driver of that branch.
bool is_older_driver(const std::string& version, const std::string& other);

DriverNeed driver_for_runtime(unsigned cuda_major);
/// The oldest version of CUDA that came with this driver or a later one: "13.0". Empty for no driver.
std::string cuda_for_driver(const std::string& driver);
DriverNeed driver_for_zstd();
/// The CUDA major version that built the code, or 0. The runtime is mostly linked in, and shows nowhere else.
unsigned toolkit_of(const Content& content, const DeviceCode& code);
/// What the code needs on each of these GPUs. With none named: on the one that asks least, among those that it is for.
DriverNeed driver_for_code(const DeviceCode& code, const Archs& gpus);

}  // namespace wheelfix::gpu
