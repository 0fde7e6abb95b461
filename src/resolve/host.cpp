#include "wheelfix/resolve/host.hpp"

#include "wheelfix/wheel/layout.hpp"

namespace wheelfix::resolve {
namespace {

/// The format since glibc 2.2, alone or behind the old one. Entries for special processors are left out.
std::multimap<std::string, std::string> read_loader_cache() {
  std::multimap<std::string, std::string> paths;
  try {
    const std::string text = read_text("/etc/ld.so.cache");
    const ByteView cache = as_bytes(text).subspan(std::min(text.find("glibc-ld.so.cache1.1"), text.size()));
    const auto word = [&](std::uint64_t at, unsigned width) {
      return wheelfix::load(cache, at, width, std::endian::native);
    };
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
      {"i686", "i[36]86"}, {"armv7l", "arm*"}, {"ppc64le", "powerpc64le"}, {"ppc64", "powerpc64"}};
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

bool is_stub(const std::string& path) { return has("/" + path, "/stubs/"); }

Host::Host(const std::optional<std::string>& ldpaths) : use_system_(!ldpaths) {
  const auto add = [&](const std::string& list, const char* reason) {
    for (const std::string& directory : words(list, ":")) environment_.push_back({directory, reason});
  };
  add(environment("AUDITWHEEL_LD_LIBRARY_PATH"), "AUDITWHEEL_LD_LIBRARY_PATH");
  add(ldpaths.value_or(environment("LD_LIBRARY_PATH")), ldpaths ? "--ldpaths" : "LD_LIBRARY_PATH");
}

LibraryPtr Host::usable(const std::string& path, const policy::Platform& platform, Strings& tried) {
  if (!is_file(path)) return nullptr;
  const auto pass_over = [&](std::string_view why) {
    add_once(tried, fmt::format("{} ({})", path, why));
    return nullptr;
  };
  if (is_stub(real_path(path))) return pass_over("a stub");
  LibraryPtr& library = opened_[path];
  if (!library) library = open_library(path);
  if (!library->member.facts || !library->facts().dynamic) return pass_over("not a shared library");
  return policy::belongs(library->facts(), platform) ? library : pass_over("for another platform");
}

Answer Host::find(const Request& request, const policy::Platform& platform) {
  Answer answer;
  const auto found = [&](const std::string& path, std::string_view reason) {
    answer.library = usable(path, platform, answer.tried);
    if (answer.library) answer.reason = reason;
    return answer.library != nullptr;
  };
  if (has(request.name, "/")) {
    found(expand_origin(request.name, request.by), "named by its path");
    return answer;
  }
  for (const Directory& directory : request.directories) {
    if (wheel::is_installed(directory.path)) continue;
    if (found(directory.path + "/" + request.name, directory.reason)) return answer;
    add_once(answer.tried, directory.path);
  }
  if (use_system_ && environment_.empty()) answer.tried.emplace_back("LD_LIBRARY_PATH (unset)");
  if (!use_system_ || request.by.linkage().no_default_lib) return answer;
  if (!cache_) cache_ = read_loader_cache();
  for (auto [it, end] = cache_->equal_range(request.name); platform.libc == policy::Libc::glibc && it != end; ++it) {
    if (found(it->second, "the loader's cache")) return answer;
  }
  for (const std::string& directory : system_directories(platform)) {
    if (found(directory + "/" + request.name, "a system directory")) return answer;
  }
  answer.tried.emplace_back("the system directories");
  return answer;
}

}  // namespace wheelfix::resolve
