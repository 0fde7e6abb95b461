// The device code of many files at once.
#pragma once

#include "wheelfix/gpu/device_code.hpp"
#include "wheelfix/io/workers.hpp"
#include "wheelfix/tree/file.hpp"

namespace wheelfix::resolve {

struct DeviceFile {
  std::string name;
  gpu::DeviceCode code;
};

/// Only the files that have any.
std::vector<DeviceFile> read_device_files(const std::vector<tree::FilePtr>& files, Workers& workers);

}  // namespace wheelfix::resolve
