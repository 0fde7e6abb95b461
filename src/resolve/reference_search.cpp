#include "resolve/reference_search.hpp"

#include "wheelfix/python/names.hpp"

namespace wheelfix::resolve {
namespace {

const ReferenceSearch::Files& look_up(const std::map<std::string, ReferenceSearch::Files>& index,
                                      const std::string& key) {
  static const ReferenceSearch::Files kNone;
  const auto found = index.find(key);
  return found == index.end() ? kNone : found->second;
}

}  // namespace

ReferenceSearch::ReferenceSearch(const std::vector<InstalledFile>& targets, const Installation& installed,
                                 const gpu::Catalogue& gpu_catalogue)
    : files(targets), installation(installed), catalogue(gpu_catalogue) {
  for (const InstalledFile& file : files) {
    const std::string name = base_name(file.name());
    by_name_[name].push_back(&file);
    locations_.insert(file.location());
    owners_.insert(file.distribution->name);
    const elf::ElfInfoPtr& elf_info = file.file->elf_info();
    const bool is_plain_library = elf_info && elf_info->modules.empty() && !python::is_named_as_extension(name);
    if (const std::string module = python::module_name_of(file.path()); !module.empty() && !is_plain_library)
      by_module_[module].push_back(&file);
    if (!elf_info || elf_info->program) continue;
    libraries.push_back(&file);
    by_stem_[LibraryName(name).stem].push_back(&file);
  }

  for (const LibraryPtr& library : installation.all()) {
    if (!locations_.contains(library->location)) other_libraries_.insert(library->file_name());
  }
  index_directories();
  has_modules = !by_module_.empty();
}

void ReferenceSearch::index_directories() {
  std::set<std::string> remaining;
  for (const Distribution& distribution : installation.distributions()) {
    if (!concerns(distribution)) continue;
    for (const tree::FilePtr& file : distribution.files) {
      if (!locations_.contains(distribution.tree.location_of(file->name())))
        remaining.insert(directory_of(file->name()) + "/");
    }
  }
  for (const InstalledFile& file : files) {
    if (python::is_test(file.name())) continue;
    // Find the outermost directory that removing the targets leaves empty.
    for (std::size_t end = file.name().find('/'); end != std::string::npos; end = file.name().find('/', end + 1)) {
      const std::string directory = file.name().substr(0, end + 1);
      if (const auto below = remaining.lower_bound(directory);
          below != remaining.end() && below->starts_with(directory))
        continue;
      by_directory_[base_name(file.name().substr(0, end))].push_back(&file);
      // Even without an `__init__.py`, the directory could be imported as a namespace package.
      const std::string module = python::module_name_of(file.distribution->path_of(directory + "__init__.py"));
      if (!module.empty() && !installation.modules().is_package(module)) by_module_.try_emplace(module, Files{&file});
      break;
    }
  }
}

const ReferenceSearch::Files& ReferenceSearch::files_named(const std::string& name) const {
  return look_up(by_name_, name);
}

const ReferenceSearch::Files& ReferenceSearch::files_of_module(const std::string& module) const {
  return look_up(by_module_, module);
}

const ReferenceSearch::Files& ReferenceSearch::in_directory_named(const std::string& name) const {
  return look_up(by_directory_, name);
}

ReferenceSearch::Files ReferenceSearch::libraries_named(const std::string& name) const {
  Files found = look_up(by_stem_, LibraryName(name).stem);
  const bool has_exact = has_other_library(name) || !files_named(name).empty();
  std::erase_if(found, [&](const InstalledFile* file) {
    const std::string own = base_name(file->name());
    const bool differs_in_version = own.starts_with(name + ".") || name.starts_with(own + ".");
    return own != name && (!differs_in_version || has_exact);
  });
  return found;
}

bool ReferenceSearch::has_other_library(const std::string& name) const { return other_libraries_.contains(name); }

bool ReferenceSearch::has_other_module(const std::string& module) const {
  return std::ranges::any_of(installation.modules().find(module),
                             [&](const InstalledFile& file) { return !locations_.contains(file.location()); });
}

void ReferenceSearch::add(const InstalledFile& file, FileReference reference) {
  if (reference.by == file.name()) return;
  reference.file = file.name();
  const std::scoped_lock lock(mutex_);
  references_.push_back(std::move(reference));
  referenced_.insert(&file);
}

std::vector<FileReference> ReferenceSearch::finish() && {
  const auto rank = [](const FileReference& reference) {
    return std::tuple(std::string_view(reference.file), !reference.is_certain, reference.how,
                      std::string_view(reference.by), std::string_view(reference.detail));
  };
  std::ranges::sort(references_, {}, rank);
  references_.erase(std::ranges::unique(references_, {}, rank).begin(), references_.end());
  return std::move(references_);
}

}  // namespace wheelfix::resolve
