#include "wheelfix/tree/read_disk.hpp"

#include "wheelfix/io/error.hpp"
#include "wheelfix/wheel/record.hpp"

namespace wheelfix::tree {

FilePtr file_on_disk(const std::string& path, const std::string& name) {
  struct stat status{};
  if (stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return nullptr;
  const auto size = static_cast<std::uint64_t>(status.st_size);
  return make_lazy_file({name, status.st_mode, {}, size, size},
                        [path, status] { return examine(content_at(path, status)); });
}

bool is_elf(const OpenFile& file) { return file.size() >= SELFMAG && as_text(file.read({0, SELFMAG})) == ELFMAG; }

Tree read_bare_file(const OpenFilePtr& file) {
  const Content content = content_of(file);
  const elf::FactsPtr facts = elf::read_facts(content);
  if (!facts) throw damaged("this is neither a program nor a shared library");
  const Listing listing{file->path(), file->mode(), {}, file->size(), file->size()};
  return {Kind::file, file->path(), {make_file(listing, {content, facts})}, {}};
}

Tree open_installed(const std::string& dist_info) {
  const wheel::Package package{dist_info, base_name(dist_info), wheel::Headers(read_text(dist_info + "/METADATA")), {}};
  std::vector<FilePtr> files;
  for (const Strings& row : wheel::read_record(dist_info + "/RECORD")) {
    if (FilePtr file = file_on_disk(join_path(directory_of(dist_info), row[0]), row[0])) files.push_back(file);
  }
  return {Kind::installed, dist_info, std::move(files), {{package}}};
}

Strings site_packages_in(const std::string& directory) {
  Strings sites;
  for (const std::string top : {"lib", "lib64", "local/lib"}) {
    for (const std::string& python : list_directory(join_path(directory, top))) {
      for (const char* name : {"site-packages", "dist-packages"}) {
        const std::string site = fmt::format("{}/{}/{}/{}", directory, top, python, name);
        if (matches_any({"python*", "pypy*"}, python) && is_directory(site)) add_once(sites, real_path(site));
      }
    }
  }
  return sites.empty() ? Strings{real_path(directory)} : sites;
}

Strings find_dist_infos(const std::string& directory) {
  Strings found;
  for (const std::string& site : site_packages_in(directory)) {
    for (const std::string& name : list_directory(site)) {
      if (name.ends_with(".dist-info") && is_file(join_path(site, name) + "/METADATA"))
        found.push_back(join_path(site, name));
    }
  }
  return found;
}

Strings site_directories(const Strings& hints, const Machine& machine) {
  Strings directories;
  for (const std::string& hint : hints) {
    std::string directory = real_path(hint);
    for (int i = 0; i < 4 && directory.size() > 1; ++i, directory = directory_of(directory))
      add_once(directories, directory);
  }
  extend(directories, words(machine.variable("PYTHONPATH"), ":"));
  Strings prefixes{machine.variable("VIRTUAL_ENV"), machine.variable("CONDA_PREFIX")};
  for (const std::string& directory : words(machine.variable("PATH"), ":")) {
    if (is_file(directory + "/python3") || is_file(directory + "/python")) prefixes.push_back(directory_of(directory));
  }
  extend(prefixes, {machine.own_prefix, machine.variable("HOME") + "/.local", "/usr/local"});
  for (const std::string& prefix : prefixes) {
    if (prefix.empty()) continue;
    for (const std::string& directory : Root().glob(prefix, "lib*/python3*/*-packages"))
      add_once(directories, directory);
  }
  return directories;
}

std::optional<Tree> find_installed(const std::string& name, const Strings& directories) {
  for (const std::string& directory : directories) {
    for (const std::string& entry : list_directory(directory)) {
      if (entry.ends_with(".dist-info") && wheel::normalise(entry.substr(0, entry.find('-'))) == wheel::normalise(name))
        return open_installed(join_path(directory, entry));
    }
  }
  return std::nullopt;
}

}  // namespace wheelfix::tree
