#include "wheelfix/resolve/devices.hpp"

#include "wheelfix/io/error.hpp"

namespace wheelfix::resolve {

std::vector<DeviceFile> read_device_files(const std::vector<tree::FilePtr>& files, Workers& workers) {
  std::vector<DeviceFile> found(files.size());
  workers.for_each(files.size(), [&](std::size_t i) {
    found[i] = {files[i]->name(), within(files[i]->name(), [&] { return gpu::read_device_code(files[i]->content()); })};
  });
  std::erase_if(found, [](const DeviceFile& it) { return it.code.containers.empty() && !it.code.unrecognised; });
  return found;
}

}  // namespace wheelfix::resolve
