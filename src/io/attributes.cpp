#include "wheelfix/io/attributes.hpp"

#include <linux/limits.h>
#include <sys/xattr.h>
#include <unistd.h>
#include <cerrno>
#include <system_error>

#include "wheelfix/io/error.hpp"

namespace wheelfix {
namespace {

using Extended = std::map<std::string, std::string>;

/// `list` and `get` stand for listxattr and getxattr on one file.
Extended read_extended(const std::string& path, const auto& list, const auto& get) {
  Extended extended;
  std::string names(XATTR_LIST_MAX, '\0');
  names.resize(static_cast<std::size_t>(std::max<ssize_t>(list(names), 0)));
  for (const std::string& name : words(names, {"\0", 1})) {
    if (name == "security.ima" || name == "security.evm") continue;  // the kernel's own hashes of the old bytes
    std::string value(XATTR_SIZE_MAX, '\0');
    const ssize_t size = get(name, value);
    if (size < 0) throw system_failure("read the attribute " + name + " of", path);
    extended[name] = value.substr(0, static_cast<std::size_t>(size));
  }
  return extended;
}

Error cannot_keep(std::string_view what, const std::string& path) {
  const std::string cause = std::generic_category().message(errno);
  return refused("`{}` cannot be replaced and keep {}: {}", path, what, cause)
      .with_hint("run as its owner or as root, or write a copy with `-w` or `--output`");
}

}  // namespace

std::optional<Attributes> Attributes::of(const std::string& path) {
  Attributes found;
  found.path_ = path;
  if (stat(path.c_str(), &found.status_) != 0) return std::nullopt;
  if (!S_ISREG(found.status_.st_mode)) throw damaged("cannot write `{}`: it is not a regular file", path);
  found.extended_ = read_extended(
      path, [&](std::string& names) { return listxattr(path.c_str(), names.data(), names.size()); },
      [&](const std::string& name, std::string& value) {
        return getxattr(path.c_str(), name.c_str(), value.data(), value.size());
      });
  return found;
}

void Attributes::give_owner_to(const Descriptor& file) const {
  struct stat now{};
  if (fstat(file.get(), &now) == 0 && now.st_uid == status_.st_uid && now.st_gid == status_.st_gid) return;
  if (fchown(file.get(), status_.st_uid, status_.st_gid) != 0) throw cannot_keep("its owner", path_);
}

void Attributes::give_to(const Descriptor& file) const {
  give_owner_to(file);  // first, since it takes away capabilities
  // A new file may have attributes already, such as its directory's default ACL.
  const Extended inherited = read_extended(
      path_, [&](std::string& names) { return flistxattr(file.get(), names.data(), names.size()); },
      [&](const std::string& name, std::string& value) {
        return fgetxattr(file.get(), name.c_str(), value.data(), value.size());
      });
  for (const auto& [name, value] : inherited) {
    if (!extended_.contains(name) && fremovexattr(file.get(), name.c_str()) != 0)
      throw cannot_keep("its attributes", path_);
  }
  for (const auto& [name, value] : extended_) {
    if (inherited.contains(name) && inherited.at(name) == value) continue;
    if (fsetxattr(file.get(), name.c_str(), value.data(), value.size(), 0) != 0)
      throw cannot_keep("its attribute " + name, path_);
  }
  // Some file systems have no modes, and give every file the same.
  fchmod(file.get(), status_.st_mode & 07777U);
  struct stat now{};
  if (fstat(file.get(), &now) != 0 || now.st_mode != status_.st_mode) throw cannot_keep("its mode", path_);
}

}  // namespace wheelfix
