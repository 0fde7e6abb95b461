#include "wheelfix/bundle/data_files.hpp"

#include "wheelfix/bundle/refusals.hpp"
#include "wheelfix/tree/read_disk.hpp"
#include "wheelfix/wheel/layout.hpp"

namespace wheelfix::bundle {
namespace {

/// The files at or under `data`, by their path from the library's directory.
using Data = std::map<std::string, tree::FilePtr>;

Data data_in_wheel(const resolve::Library& library, const tree::Tree& wheel, const std::string& data) {
  Data files;
  const std::string top = join_path(library.directory(), data);
  for (const tree::FilePtr& file : wheel.files()) {
    const std::string location = wheel.location_of(file->name());
    if (location == top || location.starts_with(top + "/")) files[data + location.substr(top.size())] = file;
  }
  return files;
}

Data data_on_disk(const resolve::Library& library, const std::string& data) {
  Data files;
  for (const std::string& directory : {library.directory(), directory_of(real_path(library.location))}) {
    const std::string top = join_path(directory, data);
    if (is_file(top)) files[data] = tree::file_on_disk(top, top);
    if (is_directory(top)) {
      for (const std::string& name : list_tree(top))
        files[join_path(data, name)] = tree::file_on_disk(join_path(top, name), join_path(top, name));
    }
    std::erase_if(files, [](const auto& it) { return !it.second; });
    if (!files.empty()) break;
  }
  return files;
}

plan::PlannedFile copy_of(const tree::File& file, const std::string& location) {
  if (!wheel::in_site_packages(location)) {
    throw refused("the data file `{}` would lie outside the wheel", file.name())
        .with_hint("choose a deeper `--lib-dir`");
  }
  tree::Listing listing = file.listing();
  listing.name = wheel::shown(location);
  listing.mode = S_IFREG | (file.is_executable() ? 0755 : 0644);
  return {file.with_listing(listing), {plan::Transform::bundle}, file.name()};
}

Finding review_absent(const Component& component, const gpu::VendorLibrary& vendor, const std::string& data,
                      const Options& options) {
  const Finding finding =
      warning(Rule::companion, fmt::format("`{}` reads `{}`, which is not beside it", component.name, data),
              "name a complete installation with `--from`");
  const bool is_needed =
      !vendor.needs_data_if.empty() && mentions(component.library->file->content(), vendor.needs_data_if);
  return is_needed ? refuse_unless_forced(finding, options) : finding;
}

}  // namespace

plan::Revision find_data_files(const Closure& closure, const Placement& placement, const gpu::Catalogue& catalogue,
                               const Options& options) {
  plan::Revision revision;
  for (ComponentId id = 0; id < closure.size(); ++id) {
    const gpu::VendorLibrary* vendor = closure[id].is_bundled() ? catalogue.vendor(closure[id].name) : nullptr;
    if (vendor == nullptr) continue;
    const resolve::Library& library = *closure[id].library;
    for (const std::string& data : vendor->data) {
      const Data files = library.home ? data_in_wheel(library, *library.home, data) : data_on_disk(library, data);
      if (files.empty()) revision.findings.push_back(review_absent(closure[id], *vendor, data, options));
      for (const auto& [path, file] : files)
        revision.put.push_back(copy_of(*file, join_path(directory_of(placement[id].location), path)));
    }
  }
  return revision;
}

}  // namespace wheelfix::bundle
