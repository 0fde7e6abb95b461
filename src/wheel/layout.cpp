#include "wheelfix/wheel/layout.hpp"

#include <fmt/format.h>

#include "wheelfix/io/text.hpp"

namespace wheelfix::wheel {

std::string data_key(std::string_view member) {
  const std::size_t slash = member.find('/');
  if (slash == std::string_view::npos || !member.substr(0, slash).ends_with(".data")) return "";
  member.remove_prefix(slash + 1);
  return std::string(member.substr(0, member.find('/')));
}

bool is_known_data_key(std::string_view key) {
  return contains(Strings{"platlib", "purelib", "scripts", "data", "headers"}, key);
}

std::string installed_location(std::string_view member) {
  const std::string key = data_key(member);
  std::string directory(kSitePackages);
  if (!key.empty()) member.remove_prefix(std::min(member.size(), member.find('/') + key.size() + 2));
  if (key == "data") directory = kPrefix;
  if (key == "scripts" || key == "headers")
    directory = fmt::format("{}/{}", kPrefix, key == "scripts" ? "bin" : "include/site");
  // This runs several times for each file in a wheel, so it avoids copying the path components.
  directory.reserve(directory.size() + 1 + member.size());
  while (!member.empty()) {
    const std::string_view part = member.substr(0, member.find('/'));
    if (!part.empty() && part != ".") directory.append("/").append(part);
    member.remove_prefix(std::min(member.size(), part.size() + 1));
  }
  return directory;
}

bool is_installed(std::string_view location) { return location.starts_with(kPrefix); }

bool in_site_packages(std::string_view location) { return location.starts_with(kSitePackages); }

std::string shown(std::string_view location) {
  if (location == kSitePackages) return "site-packages";
  if (in_site_packages(location)) return std::string(location.substr(kSitePackages.size() + 1));
  return std::string(location.substr(is_installed(location) ? 1 : 0));
}

bool is_unsafe(std::string_view member) {
  return member.empty() || member.starts_with('/') || member.starts_with('\\') ||
         member.find('\0') != std::string_view::npos || contains(split(member, "/\\"), "..");
}

}  // namespace wheelfix::wheel
