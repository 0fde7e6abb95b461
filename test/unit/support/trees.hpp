// Wheels and build hosts that exist only in memory.
#pragma once

#include "wheelfix/plan/plan.hpp"
#include "wheelfix/resolve/load_models.hpp"

namespace wheelfix::test {

/// A real x86-64 library with this linkage, and with no code or symbols. Its SONAME is its file name, unless given.
tree::FilePtr library(const std::string& name, elf::Linkage linkage = {});
/// The same bytes, with an ElfInfo that `change` has modified. Such a file can be checked, but not edited.
tree::FilePtr with_elf_info(const tree::FilePtr& file, const std::function<void(elf::ElfInfo&)>& change);
tree::FilePtr exporting(const tree::FilePtr& file, const std::string& symbol, const std::string& version = "");
tree::FilePtr importing(const tree::FilePtr& file, const elf::Import& import);

/// Version 1.0 of a distribution, for `linux_x86_64`. `metadata` are further lines of METADATA.
tree::Tree wheel_of(std::vector<tree::FilePtr> files, const std::string& metadata = "",
                    const std::string& name = "demo");

const gpu::Catalogue& built_in_catalogue();

/// A wheel, loaded on a system that has only the policy's libraries.
struct Installed {
  explicit Installed(const tree::Tree& wheel, const std::vector<tree::Tree>& other_packages = {},
                     policy::Libc libc = policy::Libc::glibc);

  /// What `root` loads, in order: each library's name in its tree, or "?NAME" for one that is missing.
  [[nodiscard]] Strings loaded_by(const std::string& root) const;
  [[nodiscard]] Findings check();

  Workers workers{1};
  resolve::ExternalLibraries outside;
  resolve::Installation installation;
  resolve::Graph graph;
};

/// A build host that has these files, by their absolute names, and searches only `/host`.
struct BuildMachine {
  explicit BuildMachine(const std::vector<tree::FilePtr>& files = {});

  [[nodiscard]] plan::Context context() { return {built_in_catalogue(), host, workers}; }

  resolve::SystemLibraries host;
  Workers workers{1};
};

}  // namespace wheelfix::test
