// Reads the GPU code of many files at once, and determines the NVIDIA driver version that they require.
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

/// Reads the GPU code in the executables, libraries, cubins and fatbins among `files`. Files with none are omitted.
std::vector<DeviceFile> read_device_files(const std::vector<tree::FilePtr>& files, Workers& workers,
                                          gpu::Search search = gpu::Search::all_data);

/// Maps the name of each file that requires an NVIDIA driver to the minimum version. The version follows from the
/// file's GPU code and from the CUDA libraries in its DT_NEEDED entries.
std::map<std::string, gpu::DriverNeed> driver_needs(const std::vector<tree::FilePtr>& files,
                                                    const std::vector<DeviceFile>& devices, const gpu::Archs& gpus,
                                                    const gpu::Catalogue& catalogue);
/// Returns the oldest driver that satisfies all of `needs`. Its reason names the file that requires that version.
gpu::DriverNeed oldest_driver(const std::map<std::string, gpu::DriverNeed>& needs);

/// Finds catalogue libraries that the installation does not have, and that a file seems to dlopen: the name occurs in
/// the file's strings but not in DT_NEEDED. Maps each such library to those files. The tree must have been read with
/// mention scanning enabled.
std::map<std::string, Strings> find_dlopens(const Installation& installation, const gpu::Catalogue& catalogue);

}  // namespace wheelfix::resolve
