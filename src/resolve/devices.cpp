#include "wheelfix/resolve/devices.hpp"

#include "wheelfix/io/error.hpp"

namespace wheelfix::resolve {

std::vector<DeviceFile> read_device_files(const std::vector<tree::FilePtr>& files, Workers& workers,
                                          gpu::Search search) {
  std::vector<tree::FilePtr> candidates = files;
  std::erase_if(candidates,
                [](const auto& file) { return !gpu::is_standalone_device_file(file->name()) && !file->elf_info(); });
  std::vector<DeviceFile> found(candidates.size());
  workers.for_each(candidates.size(), [&](std::size_t i) {
    const tree::File& file = *candidates[i];
    found[i].name = file.name();
    found[i].code = with_context(file.name(), [&] {
      return file.elf_info() ? gpu::read_device_code(file.content(), search)
                             : gpu::read_loose_device_code(file.content());
    });
    found[i].toolkit = gpu::toolkit_of(file.content(), found[i].code);
  });
  std::erase_if(found,
                [](const DeviceFile& device) { return device.code.containers.empty() && !device.code.unrecognised; });
  return found;
}

std::map<std::string, gpu::DriverNeed> driver_needs(const std::vector<tree::FilePtr>& files,
                                                    const std::vector<DeviceFile>& devices, const gpu::Archs& gpus,
                                                    const gpu::Catalogue& catalogue) {
  std::map<std::string, gpu::DriverNeed> needs;
  for (const tree::FilePtr& file : files) {
    if (!file->elf_info()) continue;
    Strings names{gpu::unhashed(base_name(file->name()))};
    for (const std::string& name : file->elf_info()->linkage.needed) names.push_back(gpu::unhashed(name));
    const gpu::CudaMajors majors = catalogue.common_cuda_majors(names).value_or(gpu::CudaMajors{});
    if (!majors.empty()) needs[file->name()].raise_to(gpu::driver_for_runtime(*majors.begin()));
  }
  for (const DeviceFile& device : devices) {
    // A standalone cubin is one of several alternatives, which the application chooses from by the GPU that it finds.
    if (device.name.ends_with(".cubin")) continue;
    needs[device.name].raise_to(gpu::driver_for_runtime(device.toolkit));
    needs[device.name].raise_to(gpu::driver_for_code(device.code, gpus));
  }
  std::erase_if(needs,
                [](const auto& entry) { return entry.second.version.empty() && entry.second.unchecked.empty(); });
  return needs;
}

gpu::DriverNeed oldest_driver(const std::map<std::string, gpu::DriverNeed>& needs) {
  gpu::DriverNeed newest;
  for (const auto& [name, need] : needs) newest.raise_to({need.version, fmt::format("`{}`: {}", name, need.why)});
  return newest;
}

namespace {

bool is_dlopen_candidate(const std::string& name, const gpu::Catalogue& catalogue) {
  const auto is_named_but_never_opened = [&](const gpu::Provider* provider) {
    return catalogue.group(provider->group).named_in_vain;
  };
  return catalogue.vendor(name) != nullptr &&
         std::ranges::none_of(catalogue.providers(name), is_named_but_never_opened);
}

}  // namespace

std::map<std::string, Strings> find_dlopens(const Installation& installation, const gpu::Catalogue& catalogue) {
  const auto before_dot = [](const std::string& name) {
    return gpu::unhashed(name).substr(0, gpu::unhashed(name).find('.'));
  };
  std::map<std::string, Strings> users;
  for (const LibraryPtr& file : installation.own()) {
    // The catalogue already describes what vendor libraries dlopen.
    if (catalogue.vendor(file->file_name()) != nullptr) continue;
    const Strings& mentioned = file->file->body().mentioned;
    for (const std::string& name : mentioned) {
      const std::string stem = before_dot(name);
      const auto is_same = [&](const std::string& other) { return before_dot(other) == stem; };
      const auto is_more_specific = [&](const std::string& other) { return other.starts_with(name + "."); };
      if (!is_dlopen_candidate(name, catalogue) || std::ranges::any_of(file->linkage().needed, is_same) ||
          std::ranges::any_of(mentioned, is_more_specific))
        continue;
      if (installation.locate(stem + ".*").empty() && installation.locate(stem + "-????????.so*").empty())
        add_once(users[name], file->name);
    }
  }
  return users;
}

}  // namespace wheelfix::resolve
