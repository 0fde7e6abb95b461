#include "wheelfix/resolve/host.hpp"

#include <filesystem>

#include "wheelfix/resolve/platforms.hpp"
#include "wheelfix/tree/read_disk.hpp"
#include "wheelfix/wheel/layout.hpp"

namespace wheelfix::resolve {
namespace {

/// The format since glibc 2.2, alone or behind the old one. Entries for special processors are left out.
std::multimap<std::string, std::string> read_loader_cache() {
  std::multimap<std::string, std::string> paths;
  try {
    const std::string text = read_text("/etc/ld.so.cache");
    const ByteView cache = as_bytes(text).subspan(std::min(text.find("glibc-ld.so.cache1.1"), text.size()));
    const auto word = [&](std::uint64_t at, unsigned width) { return load(cache, at, width, std::endian::native); };
    for (std::uint64_t i = 0, at = 48; i < word(20, 4); ++i, at += 24) {
      if (word(at + 16, 8) == 0) paths.emplace(string_at(cache, word(at + 4, 4)), string_at(cache, word(at + 8, 4)));
    }
  } catch (const Error&) {
    paths.clear();  // the loader, too, goes on without it
  }
  return paths;
}

void read_loader_configuration(const std::string& path, Strings& directories, int depth) {
  if (depth > 8 || !is_file(path)) return;
  for (const std::string& line : words(read_text(path), "\n")) {
    const std::string_view entry = trim(std::string_view(line).substr(0, line.find('#')));
    if (entry.starts_with('/')) add_once(directories, entry);
    if (!entry.starts_with("include ")) continue;
    for (const std::string& file : expand_glob(join_path(directory_of(path), trim(entry.substr(8))))) {
      read_loader_configuration(file, directories, depth + 1);
    }
  }
}

Strings system_directories(const policy::Platform& platform) {
  static const std::map<std::string, std::string> kCpus{
      {"i686", "i[36]86"}, {"armv6l", "arm*"}, {"armv7l", "arm*"}, {"ppc64le", "powerpc64le"}, {"ppc64", "powerpc64"}};
  const std::string cpu = kCpus.contains(platform.arch) ? kCpus.at(platform.arch) : platform.arch;
  Strings directories;
  if (platform.libc == policy::Libc::android) return directories;  // this machine's libraries are not for Android
  if (platform.libc == policy::Libc::musl) {
    for (const std::string& file : expand_glob(fmt::format("/etc/ld-musl-{}.path", cpu)))
      extend(directories, words(read_text(file), ":\n"));
    return directories.empty() ? Strings{"/lib", "/usr/local/lib", "/usr/lib"} : directories;
  }
  read_loader_configuration("/etc/ld.so.conf", directories, 0);
  extend(directories, expand_glob(fmt::format("/usr/lib/{}-linux-gnu*", cpu)));
  extend(directories, expand_glob(fmt::format("/usr/{}-linux-gnu*/lib", cpu)));  // a cross compiler's
  extend(directories, {"/lib64", "/usr/lib64", "/lib", "/usr/lib"});
  return directories;
}

}  // namespace

Host::Host(const std::optional<std::string>& ldpaths, Files files) : files_(std::move(files)), use_system_(!ldpaths) {
  if (!files_) files_ = [](const std::string& path) { return tree::file_on_disk(path, path); };
  const auto add = [&](const std::string& list, const char* source) {
    for (const std::string& directory : words(list, ":"))
      environment_.push_back({directory, {Reason::Kind::environment, source}});
  };
  add(environment("AUDITWHEEL_LD_LIBRARY_PATH"), "AUDITWHEEL_LD_LIBRARY_PATH");
  add(ldpaths.value_or(environment("LD_LIBRARY_PATH")), ldpaths ? "--ldpaths" : "LD_LIBRARY_PATH");
}

Host Host::seeing(const Installation& installation) const {
  Host host = *this;
  if (!installation.tree().is_on_disk()) return host;
  host.own_ = &installation;
  host.by_path_.clear();
  return host;
}

Host Host::without(const tree::Tree& before, const tree::Tree& after) const {
  Host host = *this;
  for (const tree::FilePtr& file : before.files()) {
    if (before.is_on_disk() && !after.find(file->name())) host.removed_.insert(before.location_of(file->name()));
  }
  return host;
}

SearchPath Host::environment_path() const {
  SearchPath path;
  for (const SearchDirectory& directory : environment_) path.push_back(&directory);
  return path;
}

LibraryPtr Host::open(const std::string& path) {
  if (const auto known = by_path_.find(path); known != by_path_.end()) return known->second;
  return by_path_[path] = open_anew(path);
}

LibraryPtr Host::open_anew(const std::string& path) {
  const std::string real = real_path(path);
  const std::string location = std::filesystem::absolute(path);
  const std::string directory = real_path(directory_of(location));
  if (own_ != nullptr && is_file(real)) {
    // An installer may have linked the tree's files to its cache.
    if (LibraryPtr own = own_->at(join_path(directory, base_name(location)))) return own;
    if (removed_.contains(real)) return nullptr;
  }
  if (LibraryPtr own = own_ == nullptr ? nullptr : own_->at(real)) {
    // `$ORIGIN` is the directory of the link by which a file was opened, and not that of its target.
    if (directory == own->directory()) return own;
    Library linked = *own;
    linked.location = join_path(directory, base_name(location));
    return std::make_shared<Library>(std::move(linked));
  }
  const auto [file, fresh] = by_real_path_.try_emplace(real);
  if (fresh) file->second = files_(real);
  if (!file->second) return nullptr;
  return std::make_shared<Library>(Library{Origin::build_machine, location, path, file->second});
}

LibraryPtr Host::loadable(const std::string& path, const policy::Platform& platform, Strings& tried) {
  LibraryPtr library = open(path);
  if (!library) return nullptr;
  std::string why = library->file->body().damage;
  if (why.empty() && (!library->is_sound() || !library->facts().dynamic)) why = "not a shared library";
  if (why.empty() && !belongs(*library->file, platform)) why = "for another platform";
  if (why.empty()) return library;
  add_once(tried, fmt::format("{} ({})", path, why));
  return nullptr;
}

LibraryPtr Host::usable(const std::string& path, const policy::Platform& platform, Strings& tried) {
  const LibraryPtr library = open(path);
  if (!library || !is_stub(library->file->name())) return loadable(path, platform, tried);
  add_once(tried, path + " (a stub)");
  return nullptr;
}

Answer Host::find(const Request& request, const policy::Platform& platform, Stubs stubs) {
  constexpr std::size_t kMostShown = 40;
  Answer answer;
  const auto found = [&](const std::string& path, const Reason& reason) {
    answer.library =
        stubs == Stubs::take ? loadable(path, platform, answer.tried) : usable(path, platform, answer.tried);
    if (answer.library) answer = {DependencyKind::other, answer.library, reason};
    return answer.library != nullptr;
  };
  if (has(request.name, "/")) {
    found(expand_origin(request.name, request.by.directory()), {Reason::Kind::named_by_path});
    return answer;
  }
  for (const SearchDirectory* directory : request.directories) {
    if (wheel::is_installed(directory->path)) continue;
    if (found(directory->path + "/" + request.name, directory->reason)) return answer;
    if (answer.tried.size() < kMostShown) add_once(answer.tried, directory->path);
  }
  if (use_system_ && environment_.empty()) answer.tried.emplace_back("LD_LIBRARY_PATH (unset)");
  if (!use_system_ || request.by.linkage().no_default_lib) return answer;

  if (platform.libc == policy::Libc::glibc) {
    if (!loader_cache_) loader_cache_ = read_loader_cache();
    for (auto [it, end] = loader_cache_->equal_range(request.name); it != end; ++it) {
      if (found(it->second, {Reason::Kind::loader_cache})) return answer;
    }
  }
  const auto [directories, fresh] = system_directories_.try_emplace({platform.libc, platform.arch});
  if (fresh) directories->second = system_directories(platform);
  for (const std::string& directory : directories->second) {
    if (found(directory + "/" + request.name, {Reason::Kind::system_directory})) return answer;
  }
  answer.tried.emplace_back("the system directories");
  return answer;
}

}  // namespace wheelfix::resolve
