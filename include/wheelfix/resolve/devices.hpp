// The device code of many files at once.
#pragma once

#include "wheelfix/gpu/device_code.hpp"
#include "wheelfix/resolve/library.hpp"

namespace wheelfix::resolve {

struct DeviceFile {
  std::string name;
  gpu::DeviceCode code;
};

/// Only the files that have any.
std::vector<DeviceFile> read_device_files(const std::vector<LibraryPtr>& files, Workers& workers);

}  // namespace wheelfix::resolve
