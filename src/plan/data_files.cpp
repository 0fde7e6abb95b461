#include "wheelfix/plan/data_files.hpp"

#include "wheelfix/wheel/layout.hpp"

namespace wheelfix::plan {
namespace {

/// The files at or under `data`, by their path from the library's directory. Each is opened only if it is wanted.
std::map<std::string, std::function<zip::Item()>> find_data(const resolve::Library& library, const std::string& data,
                                                            resolve::Provider* wheel) {
  std::map<std::string, std::function<zip::Item()>> files;
  if (wheel != nullptr) {
    const std::string top = join_path(library.directory(), data);
    for (const auto& [location, name] : wheel->files) {
      if (location == top || location.starts_with(top + "/"))
        files[data + location.substr(top.size())] = [wheel, at = location] { return wheel->open(at)->member.item; };
    }
    return files;
  }
  const auto add = [&](const std::string& name, const std::string& path) {
    files[name] = [path] {
      const FilePtr file = File::open(path);
      return zip::Item{.name = "", .content = content_of(file)};
    };
  };
  for (const std::string& directory : {library.directory(), directory_of(real_path(library.location))}) {
    const std::string top = join_path(directory, data);
    if (is_file(top)) add(data, top);
    for (const std::string& name : is_directory(top) ? list_tree(top) : Strings{})
      add(join_path(data, name), join_path(top, name));
    if (!files.empty()) break;
  }
  return files;
}

}  // namespace

gpu::Archs add_data_files(resolve::Contents& contents, const Part& part, const gpu::Archs& gpus,
                          const Classifier& classifier, const Context& context) {
  gpu::Archs served;
  const gpu::VendorLibrary* vendor = context.catalogue.vendor(part.file_name());
  for (const std::string& data : vendor == nullptr ? Strings{} : vendor->data) {
    const auto files = find_data(*part.library, data, classifier.wheel_of(*part.library));
    if (files.empty())
      context.notes.push_back({fmt::format("`{}` reads `{}`, which is not beside it", part.file_name(), data)});
    Strings paths;
    for (const auto& [path, open] : files) paths.push_back(path);
    const gpu::Archs here = gpu::served_by_data(paths, gpus);
    extend(served, here);
    for (const auto& [path, open] : files) {
      if (!here.empty() && !gpu::data_serves(path, gpus)) continue;
      const std::string location = join_path(directory_of(part.location), path);
      if (!wheel::in_site_packages(location))
        throw refused("the data file `{}` would lie outside the wheel", path).with_hint("choose a deeper `--lib-dir`");
      resolve::Member member{open()};
      member.item.name = wheel::shown(location);
      contents.put(std::move(member));
    }
  }
  return served;
}

}  // namespace wheelfix::plan
