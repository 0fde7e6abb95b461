#include "wheelfix/resolve/platforms.hpp"

#include <map>

namespace wheelfix::resolve {
namespace {

using policy::Libc;

std::optional<Libc> libc_of(const tree::File& file, Libc expected) {
  const std::optional<Libc> named = policy::libc_in_name(file.name());
  const std::optional<Libc> linked = policy::libc_of(*file.elf_info(), named.value_or(expected));
  return linked ? linked : named;
}

template <typename Key>
Key most_common(const std::map<Key, std::size_t>& counts, const Key& otherwise) {
  if (counts.empty()) return otherwise;
  return std::ranges::max_element(counts, {}, [](const auto& entry) { return entry.second; })->first;
}

}  // namespace

policy::Platform platform_of(const tree::File& file) {
  return {libc_of(file, Libc::glibc).value_or(Libc::glibc), policy::arch_of(*file.elf_info())};
}

bool is_for_arch(const elf::ElfInfo& elf_info, const std::string& arch) {
  return policy::arch_of(elf_info) == (arch == "armv6l" ? "armv7l" : arch);
}

bool is_for_platform(const tree::File& file, const policy::Platform& platform) {
  return is_for_arch(*file.elf_info(), platform.arch) &&
         libc_of(file, platform.libc).value_or(platform.libc) == platform.libc;
}

policy::Platform platform_of(const tree::Tree& tree, const std::string& plat) {
  std::map<std::string, std::size_t> arch_counts;
  std::map<Libc, std::size_t> libc_counts;
  for (const tree::FilePtr& file : tree.elf_files()) {
    ++arch_counts[policy::arch_of(*file->elf_info())];
    if (const auto shown = libc_of(*file, Libc::glibc)) ++libc_counts[*shown];
  }

  Strings tags{plat};
  if (tree.is_wheel()) extend(tags, tree.package().platforms());
  std::string arch;
  std::optional<Libc> libc;
  for (const std::string& text : tags) {
    const policy::Tag tag = policy::Tag::parse(text).value_or(policy::Tag{});
    if (arch.empty()) arch = tag.arch;
    if (!libc) libc = tag.libc;
  }
  return {libc.value_or(most_common(libc_counts, Libc::glibc)),
          arch.empty() ? most_common<std::string>(arch_counts, "") : arch};
}

std::optional<policy::Policy> ExternalLibraries::widest_policy(const policy::Platform& platform) {
  const std::vector<policy::Policy> policies = policy::policies_for(platform);
  if (!policies.empty()) return policies.back();
  // An architecture with no policy is assumed to have the same system libraries as x86_64.
  return platform.arch == "x86_64" ? std::nullopt : widest_policy({platform.libc, "x86_64"});
}

Resolution excluded_by(const std::string& glob) {
  return {DependencyKind::excluded, nullptr, {Reason::Kind::excluded, glob}};
}

std::optional<Resolution> ExternalLibraries::before_wheel(const std::string& name) const {
  const std::string file = base_name(name);
  if (catalogue.is_driver(file)) return Resolution{DependencyKind::driver, nullptr, {Reason::Kind::driver}};
  for (const std::string& given : excluded) {
    // For a missing dlopen dependency, `name` is itself a glob, so match in both directions.
    if (matches(given, name) || matches(given, file) || (is_glob(name) && matches(name, given)))
      return excluded_by(given);
  }
  if (policy::is_libpython(file)) return Resolution{DependencyKind::interpreter, nullptr, {Reason::Kind::interpreter}};
  return std::nullopt;
}

std::optional<Resolution> ExternalLibraries::after_wheel(const std::string& name) const {
  if (policy && policy->provides(name)) return Resolution{DependencyKind::platform, nullptr, {Reason::Kind::platform}};
  if (catalogue.is_host(base_name(name)))
    return Resolution{DependencyKind::user_provided, nullptr, {Reason::Kind::user_provided}};
  return std::nullopt;
}

DependencyKind ExternalLibraries::to_bundle(const std::string& name) const {
  return catalogue.vendor(name) != nullptr ? DependencyKind::vendor : DependencyKind::other;
}

}  // namespace wheelfix::resolve
