#include "wheelfix/resolve/inquiry.hpp"

#include "wheelfix/python/names.hpp"

namespace wheelfix::resolve {
namespace {

const Inquiry::Files& look_up(const std::map<std::string, Inquiry::Files>& index, const std::string& key) {
  static const Inquiry::Files kNone;
  const auto found = index.find(key);
  return found == index.end() ? kNone : found->second;
}

std::string without_version(const std::string& library) { return library.substr(0, library.find(".so")); }

}  // namespace

Inquiry::Inquiry(const std::vector<InstalledFile>& asked, const Installation& whole, const gpu::Catalogue& known)
    : files(asked), installation(whole), catalogue(known) {
  for (const InstalledFile& it : files) {
    const std::string name = base_name(it.name());
    by_name_[name].push_back(&it);
    locations_.insert(it.location());
    owners_.insert(it.distribution->name);
    const elf::FactsPtr& facts = it.file->facts();
    const bool is_plain_library = facts && facts->modules.empty() && !python::is_named_as_extension(name);
    if (const std::string module = python::module_name_of(it.path()); !module.empty() && !is_plain_library)
      by_module_[module].push_back(&it);
    if (!facts || facts->program) continue;
    libraries.push_back(&it);
    by_stem_[without_version(name)].push_back(&it);
  }

  for (const LibraryPtr& library : installation.all()) {
    if (!locations_.contains(library->location)) other_libraries_.insert(library->file_name());
  }
  index_directories();
  has_modules = !by_module_.empty();
}

void Inquiry::index_directories() {
  std::set<std::string> staying;
  for (const Distribution& distribution : installation.distributions()) {
    if (!concerns(distribution)) continue;
    for (const tree::FilePtr& file : distribution.files) {
      if (!locations_.contains(distribution.tree.location_of(file->name())))
        staying.insert(directory_of(file->name()) + "/");
    }
  }
  for (const InstalledFile& it : files) {
    if (python::is_test(it.name())) continue;
    // The outermost one that is left empty.
    for (std::size_t end = it.name().find('/'); end != std::string::npos; end = it.name().find('/', end + 1)) {
      const std::string directory = it.name().substr(0, end + 1);
      if (const auto below = staying.lower_bound(directory); below != staying.end() && below->starts_with(directory))
        continue;
      by_directory_[base_name(it.name().substr(0, end))].push_back(&it);
      // Even without an `__init__.py` it could be imported, as a namespace.
      const std::string module = python::module_name_of(it.distribution->path_of(directory + "__init__.py"));
      if (!module.empty() && !installation.modules().is_package(module)) by_module_.try_emplace(module, Files{&it});
      break;
    }
  }
}

const Inquiry::Files& Inquiry::called(const std::string& name) const { return look_up(by_name_, name); }

const Inquiry::Files& Inquiry::modules_called(const std::string& module) const { return look_up(by_module_, module); }

const Inquiry::Files& Inquiry::in_directory_called(const std::string& name) const {
  return look_up(by_directory_, name);
}

Inquiry::Files Inquiry::libraries_called(const std::string& name) const {
  Files found = look_up(by_stem_, without_version(name));
  const bool has_exact = has_other_library(name) || !called(name).empty();
  std::erase_if(found, [&](const InstalledFile* it) {
    const std::string own = base_name(it->name());
    const bool differs_in_version = own.starts_with(name + ".") || name.starts_with(own + ".");
    return own != name && (!differs_in_version || has_exact);
  });
  return found;
}

bool Inquiry::has_other_library(const std::string& name) const { return other_libraries_.contains(name); }

bool Inquiry::has_other_module(const std::string& module) const {
  return std::ranges::any_of(installation.modules().find(module),
                             [&](const InstalledFile& it) { return !locations_.contains(it.location()); });
}

void Inquiry::add(const InstalledFile& file, Naming naming) {
  if (naming.by == file.name()) return;
  naming.file = file.name();
  const std::scoped_lock lock(mutex_);
  namings_.push_back(std::move(naming));
  named_.insert(&file);
}

std::vector<Naming> Inquiry::finish() && {
  const auto rank = [](const Naming& it) {
    return std::tuple(std::string_view(it.file), !it.is_sure, it.how, std::string_view(it.by),
                      std::string_view(it.detail));
  };
  std::ranges::sort(namings_, {}, rank);
  namings_.erase(std::ranges::unique(namings_, {}, rank).begin(), namings_.end());
  return std::move(namings_);
}

}  // namespace wheelfix::resolve
