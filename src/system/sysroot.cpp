#include "wheelfix/system/sysroot.hpp"

#include <filesystem>

#include "wheelfix/io/error.hpp"
#include "wheelfix/io/file.hpp"

namespace wheelfix {

namespace fs = std::filesystem;

Sysroot::Sysroot(const std::string& directory) : directory_(directory.empty() ? "" : wheelfix::real_path(directory)) {
  if (directory_ == "/") directory_.clear();
}

/// Resolves symlinks as the kernel would after `chroot`. Returns nullopt if some component does not exist.
std::optional<std::string> Sysroot::follow_links(const std::string& path) const {
  constexpr int kMaxLinks = 40;
  Strings pending = split_nonempty(path, "/");
  std::ranges::reverse(pending);
  std::string resolved;
  for (int links = 0; !pending.empty();) {
    const std::string part = pending.back();
    pending.pop_back();
    if (part == "..") resolved.erase(std::min(resolved.rfind('/'), resolved.size()));
    if (part == "." || part == "..") continue;
    const std::string next = resolved + "/" + part;
    std::error_code error;
    const std::string target = fs::read_symlink(directory_ + next, error);
    if (error == std::errc::invalid_argument) {  // the component exists, and is not a symlink
      resolved = next;
      continue;
    }
    if (error || ++links > kMaxLinks) return std::nullopt;
    if (target.starts_with('/')) resolved.clear();
    const Strings parts = split_nonempty(target, "/");
    pending.insert(pending.end(), parts.rbegin(), parts.rend());
  }
  return resolved.empty() ? "/" : resolved;
}

std::string Sysroot::real_path(const std::string& path) const {
  return is_real_root() ? wheelfix::real_path(path) : follow_links(path).value_or(path);
}

std::string Sysroot::on_disk(const std::string& path) const {
  if (is_real_root()) return path;
  // Return an empty path, which names no file. A link that dangles in the image might resolve outside it.
  const std::optional<std::string> real = follow_links(path);
  return real ? directory_ + *real : "";
}

std::string Sysroot::entry_on_disk(const std::string& path) const {
  if (is_real_root()) return path;
  const std::string directory = on_disk(directory_of(path));
  return directory.empty() ? "" : join_path(directory, base_name(path));
}

std::string Sysroot::absolute(const std::string& path) const {
  if (path.starts_with('/')) return path;
  return is_real_root() ? fs::absolute(path).string() : "/" + path;
}

bool Sysroot::is_file(const std::string& path) const { return wheelfix::is_file(on_disk(path)); }

bool Sysroot::is_directory(const std::string& path) const { return wheelfix::is_directory(on_disk(path)); }

bool Sysroot::is_link(const std::string& path) const {
  std::error_code ignored;
  return fs::is_symlink(entry_on_disk(path), ignored);
}

Strings Sysroot::list(const std::string& directory) const { return list_directory(on_disk(directory)); }

Strings Sysroot::glob(const std::string& directory, const std::string& pattern) const {
  Strings paths{directory};
  for (const std::string& part : split_nonempty(pattern, "/")) {
    Strings deeper;
    for (const std::string& above : paths) {
      const std::string prefix = above.ends_with('/') ? above : above + "/";
      if (!is_glob(part)) {
        if (is_file(prefix + part) || is_directory(prefix + part)) deeper.push_back(prefix + part);
        continue;
      }
      for (const std::string& name : list(above)) {
        if (matches(part, name) && !name.starts_with('.')) deeper.push_back(prefix + name);
      }
    }
    paths = std::move(deeper);
  }
  return paths;
}

std::string Sysroot::read_text_or_empty(const std::string& path) const {
  return wheelfix::read_text_or_empty(on_disk(path));
}

}  // namespace wheelfix
