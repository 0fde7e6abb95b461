#include "slim/protected_files.hpp"

#include <sys/utsname.h>

#include "wheelfix/python/names.hpp"
#include "wheelfix/resolve/platforms.hpp"
#include "wheelfix/tree/site_packages.hpp"

namespace wheelfix::slim {
namespace {

/// Returns the files of a directory that a RECORD or a conda package lists.
std::set<std::string> recorded_files(const tree::Tree& directory, const Sysroot& root) {
  std::set<std::string> names;
  for (const tree::DistInfo& info : directory.dist_infos()) {
    for (const std::string& name : info.files) {
      if (!info.unrecorded_files.contains(name)) names.insert(name);
    }
  }
  std::set<std::string> prefixes{tree::conda_prefix_of(directory.root(), root)};
  for (const tree::FilePtr& file : directory.files()) {
    if (base_name(directory_of(file->name())) == "conda-meta")
      prefixes.insert(directory_of(directory_of(directory.location_of(file->name()))));
  }
  for (const std::string& prefix : prefixes) {
    for (const std::string& listed : tree::conda_files(prefix, root))
      names.insert(relative_path(directory.root(), join_path(prefix, listed)));
  }
  return names;
}

/// Returns the architectures that the packages run on, from their platform tags, or else their extension modules, or
/// else this system.
std::set<std::string> native_architectures(const tree::Tree& tree) {
  std::set<std::string> archs;
  for (const tree::DistInfo& info : tree.dist_infos()) {
    for (const std::string& tag : info.package.platforms())
      archs.insert(policy::Tag::parse(tag).value_or(policy::Tag{}).arch);
  }
  archs.erase("");
  if (!archs.empty()) return archs;
  for (const tree::FilePtr& file : tree.elf_files()) {
    if (!file->elf_info()->modules.empty()) archs.insert(policy::arch_of(*file->elf_info()));
  }
  utsname system{};
  if (archs.empty() && uname(&system) == 0) archs.emplace(static_cast<const char*>(system.machine));
  return archs;
}

}  // namespace

ProtectedFiles find_protected_files(const tree::Tree& tree, const plan::Context& context) {
  ProtectedFiles found;
  if (!tree.is_wheel()) {
    const std::set<std::string> recorded = recorded_files(tree, context.system_libraries.system().root);
    for (const tree::FilePtr& file : tree.files()) {
      if (!recorded.contains(file->name()) && !python::is_bytecode(file->name())) found.names.insert(file->name());
    }
  }
  const std::set<std::string> archs = native_architectures(tree);
  Strings unrecorded;
  Strings other_arch;
  for (const tree::FilePtr& file : tree.elf_files()) {
    const auto is_for = [&](const std::string& arch) { return resolve::is_for_arch(*file->elf_info(), arch); };
    if (found.names.contains(file->name())) {
      unrecorded.push_back(file->name());
    } else if (std::ranges::none_of(archs, is_for)) {
      other_arch.push_back(file->name());
    }
  }
  found.names.insert(other_arch.begin(), other_arch.end());
  if (!unrecorded.empty()) {
    found.findings.push_back(
        note(Rule::record, fmt::format("skipped files that no installed package lists: {}", format_list(unrecorded, 3)),
             "to strip them anyway, run `wheelfix --strip` on them")
            .about(unrecorded));
  }
  if (!other_arch.empty()) {
    found.findings.push_back(
        note(Rule::elf, fmt::format("skipped files for another architecture: {}", format_list(other_arch, 3)))
            .about(other_arch)
            .only_if_verbose());
  }
  return found;
}

}  // namespace wheelfix::slim
