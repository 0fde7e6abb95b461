#include "wheelfix/resolve/system_libraries.hpp"

#include "wheelfix/elf/stub.hpp"
#include "wheelfix/resolve/platforms.hpp"
#include "wheelfix/tree/read_disk.hpp"
#include "wheelfix/wheel/layout.hpp"

namespace wheelfix::resolve {
namespace {

Strings system_directories(const System& system, const policy::Platform& platform, bool is_loader) {
  const Sysroot& root = system.root;
  static const std::map<std::string, std::string> kCpus{
      {"i686", "i[36]86"}, {"armv6l", "arm*"}, {"armv7l", "arm*"}, {"ppc64le", "powerpc64le"}, {"ppc64", "powerpc64"}};
  const std::string cpu = kCpus.contains(platform.arch) ? kCpus.at(platform.arch) : platform.arch;
  Strings directories;
  if (platform.libc == policy::Libc::android) return directories;  // this system's libraries are not for Android
  if (platform.libc == policy::Libc::musl) {
    for (const std::string& file : root.glob("/", fmt::format("/etc/ld-musl-{}.path", cpu)))
      extend(directories, split_nonempty(root.read_text_or_empty(file), ":\n"));
    return directories.empty() ? Strings{"/lib", "/usr/local/lib", "/usr/lib"} : directories;
  }
  if (!is_loader) directories = system.configured_directories;
  extend(directories, root.glob("/", fmt::format("/usr/lib/{}-linux-gnu*", cpu)));
  extend(directories, root.glob("/", fmt::format("/lib/{}-linux-gnu*", cpu)));
  if (!is_loader)
    extend(directories, root.glob("/", fmt::format("/usr/{}-linux-gnu*/lib", cpu)));  // a cross compiler's sysroot
  extend(directories, {"/lib64", "/usr/lib64", "/lib", "/usr/lib"});
  return directories;
}

}  // namespace

SystemLibraries::SystemLibraries(System system, Files files)
    : system_(std::make_shared<System>(std::move(system))), files_(std::move(files)) {
  if (!files_)
    files_ = [root = system_->root](const std::string& path) {
      // Like the loader, treat a file in a directory without search permission as missing.
      return root.is_file(path) ? tree::file_on_disk(root.on_disk(path), path) : nullptr;
    };
  for (const auto& [directory, source] : system_->library_path)
    environment_.push_back({directory, {Reason::Kind::environment, source}});
}

SystemLibraries SystemLibraries::with_installation(const Installation& installation) const {
  SystemLibraries copy = *this;
  if (!installation.tree().is_on_disk()) return copy;
  copy.own_ = &installation;
  copy.by_path_.clear();
  return copy;
}

SystemLibraries SystemLibraries::as_loader() const {
  SystemLibraries copy = *this;
  copy.is_loader_ = true;
  copy.system_directories_.clear();
  return copy;
}

SystemLibraries SystemLibraries::without(const tree::Tree& before, const tree::Tree& after) const {
  SystemLibraries copy = *this;
  for (const tree::FilePtr& file : before.files()) {
    if (before.is_on_disk() && !after.find(file->name())) copy.removed_.insert(before.location_of(file->name()));
  }
  return copy;
}

SearchPath SystemLibraries::environment_path() const {
  SearchPath path;
  for (const SearchDirectory& directory : environment_) path.push_back(&directory);
  return path;
}

LibraryPtr SystemLibraries::open(const std::string& path) {
  if (const auto cached = by_path_.find(path); cached != by_path_.end()) return cached->second;
  return by_path_[path] = open_uncached(path);
}

LibraryPtr SystemLibraries::open_uncached(const std::string& path) {
  const Sysroot& root = system_->root;
  const std::string real = root.real_path(path);
  const std::string location = root.absolute(path);
  const std::string directory = root.real_path(directory_of(location));
  if (own_ != nullptr && root.is_file(real)) {
    // An installer may have symlinked the tree's files to its cache, so try the unresolved file name first.
    if (LibraryPtr own = own_->at(join_path(directory, base_name(location)))) return own;
    if (removed_.contains(real) || removed_.contains(join_path(directory, base_name(location)))) return nullptr;
  }
  if (LibraryPtr own = own_ == nullptr ? nullptr : own_->at(real)) {
    // `$ORIGIN` is the directory of the link by which a file was opened, and not that of its target.
    if (directory == own->directory()) return own;
    Library linked = *own;
    linked.location = join_path(directory, base_name(location));
    return std::make_shared<Library>(std::move(linked));
  }
  const auto [file, inserted] = by_real_path_.try_emplace(real);
  if (inserted) file->second = files_(real);
  if (!file->second) return nullptr;
  return std::make_shared<Library>(Library{Origin::system, location, path, file->second});
}

LibraryPtr SystemLibraries::loadable(const std::string& path, const policy::Platform& platform, Strings& tried) {
  LibraryPtr library = open(path);
  if (!library) return nullptr;
  std::string problem = library->file->body().parse_error;
  if (problem.empty() && (!library->is_valid_elf() || !library->elf_info().dynamic)) problem = "not a shared library";
  if (problem.empty() && !is_for_platform(*library->file, platform)) problem = "for another platform";
  if (problem.empty()) return library;
  add_once(tried, fmt::format("{} ({})", path, problem));
  return nullptr;
}

LibraryPtr SystemLibraries::usable(const std::string& path, const policy::Platform& platform, Strings& tried) {
  LibraryPtr library = loadable(path, platform, tried);
  if (!library) return nullptr;
  const auto [entry, inserted] = is_link_time_stub_.try_emplace(library->file);
  if (inserted)
    entry->second =
        is_stub(library->file->name()) || (!library->is_own() && elf::is_link_time_stub(library->file->content()));
  if (!entry->second) return library;
  add_once(tried, path + " (skipped: a link-time stub, not the real library)");
  return nullptr;
}

bool SystemLibraries::try_path(const std::string& path, const Reason& reason, const policy::Platform& platform,
                               Stubs stubs, Resolution& resolution) {
  if (const LibraryPtr file = is_loader_ ? open(path) : nullptr; file && !file->is_valid_elf()) {
    resolution = {.reason = {Reason::Kind::not_a_library, file->name}};
    return true;
  }
  resolution.library =
      stubs == Stubs::accept ? loadable(path, platform, resolution.tried) : usable(path, platform, resolution.tried);
  if (resolution.library) resolution = {DependencyKind::other, resolution.library, reason};
  return resolution.library != nullptr;
}

Resolution SystemLibraries::find_on_path(const Request& request, const policy::Platform& platform, Stubs stubs) {
  constexpr std::size_t kMaxShown = 40;
  Resolution resolution;
  if (has(request.name, "/")) {
    try_path(expand_origin(request.name, request.by.directory()), {Reason::Kind::named_by_path}, platform, stubs,
             resolution);
    return resolution;
  }
  for (const SearchDirectory* directory : request.directories) {
    if (wheel::is_installed(directory->path)) continue;
    if (try_path(directory->path + "/" + request.name, directory->reason, platform, stubs, resolution))
      return resolution;
    if (resolution.tried.size() < kMaxShown) add_once(resolution.tried, directory->path);
  }
  return resolution;
}

Resolution SystemLibraries::find(const Request& request, const policy::Platform& platform, Stubs stubs) {
  Resolution resolution = find_on_path(request, platform, stubs);
  if (resolution.reason.kind != Reason::Kind::none || resolution.library || has(request.name, "/") ||
      !system_->has_system_libraries)
    return resolution;
  if (environment_.empty()) resolution.tried.emplace_back("LD_LIBRARY_PATH (unset)");
  if (request.by.linkage().no_default_lib) return resolution;
  if (platform.libc == policy::Libc::glibc) {
    for (auto [it, end] = system_->loader_cache.equal_range(request.name); it != end; ++it) {
      if (try_path(it->second, {Reason::Kind::loader_cache}, platform, stubs, resolution)) return resolution;
    }
  }
  const auto [directories, inserted] = system_directories_.try_emplace({platform.libc, platform.arch});
  if (inserted) directories->second = system_directories(*system_, platform, is_loader_);
  for (const std::string& directory : directories->second) {
    if (try_path(directory + "/" + request.name, {Reason::Kind::system_directory}, platform, stubs, resolution))
      return resolution;
  }
  resolution.tried.emplace_back("the system directories");
  return resolution;
}

}  // namespace wheelfix::resolve
