// The device code of many files at once, and the driver that they need.
#pragma once

#include <map>

#include "wheelfix/gpu/catalogue.hpp"
#include "wheelfix/gpu/driver.hpp"
#include "wheelfix/io/workers.hpp"
#include "wheelfix/resolve/installation.hpp"
#include "wheelfix/tree/tree.hpp"

namespace wheelfix::resolve {

struct DeviceFile {
  std::string name;
  gpu::DeviceCode code;
  unsigned toolkit = 0;  ///< the CUDA major version that built it, or 0
};

/// Of these files, the programs, libraries, cubins and fat binaries that have any.
std::vector<DeviceFile> read_device_files(const std::vector<tree::FilePtr>& files, Workers& workers,
                                          gpu::Search search = gpu::Search::all_data);

/// By name, for each of the files that needs an NVIDIA driver: by its device code, or by the CUDA libraries that it
/// lists.
std::map<std::string, gpu::DriverNeed> driver_needs(const std::vector<tree::FilePtr>& files,
                                                    const std::vector<DeviceFile>& devices, const gpu::Archs& gpus,
                                                    const gpu::Catalogue& catalogue);
/// The newest of those, with the file's name in its reason.
gpu::DriverNeed oldest_driver(const std::map<std::string, gpu::DriverNeed>& needs);

// The catalogue's libraries that a file seems to dlopen: it has their names among its strings, and does not list them.

/// The files that name each such library, for the libraries that the installation lacks. The tree must have been read
/// with its mentions.
std::map<std::string, Strings> find_dlopens(const Installation& installation, const gpu::Catalogue& catalogue);

}  // namespace wheelfix::resolve
