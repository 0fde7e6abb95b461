// Reads and resolves the inputs of `show`, `tree` and `lddtree`.
#pragma once

#include "cli/session.hpp"
#include "wheelfix/check/check.hpp"
#include "wheelfix/resolve/platform_tag.hpp"
#include "wheelfix/resolve/platforms.hpp"
#include "wheelfix/resolve/system_libraries.hpp"

namespace wheelfix::cli {

/// How one library name resolves, across all the files that depend on it.
struct NeededLibrary {
  resolve::DependencyKind kind = resolve::DependencyKind::missing;
  std::string path;
  Strings needed_by;
};

/// A wheel resolved as if installed on a system that has only the policy's libraries. Libraries that would be missing
/// there are looked up on this system, to show what `bundle` would copy.
struct WheelAnalysis {
  WheelAnalysis(tree::PackedTree wheel, const std::vector<tree::Tree>& other_packages, const check::Options& options,
                const gpu::Catalogue& catalogue, resolve::SystemLibraries& system_libraries, Workers& workers);

  tree::PackedTree input;
  resolve::ExternalLibraries external;
  resolve::Installation installation;
  resolve::Graph graph;
  /// The tag that the wheel's symbols allow, including the symbols of libraries that would be bundled.
  resolve::Verdict verdict;
  std::map<std::string, NeededLibrary> libraries;

  [[nodiscard]] const wheel::Package& package() const { return input.tree.package(); }
  /// Returns true if the wheel has native code, but none for the architecture and C library in its tags.
  [[nodiscard]] bool is_for_another_platform() const;
  /// Returns the libraries that would be missing on a system that has only the policy's libraries.
  [[nodiscard]] Strings missing_libraries() const;
  [[nodiscard]] std::string symbol_tag() const {
    return verdict.best ? verdict.best->tag : "linux_" + graph.platform().arch;
  }
  /// Returns the tag that the wheel is consistent with now, before bundling.
  [[nodiscard]] std::string tag() const {
    return missing_libraries().empty() ? symbol_tag() : "linux_" + graph.platform().arch;
  }
};

WheelAnalysis analyse_wheel(Session& session, const std::string& path);
/// Reads a directory or a single ELF file. Returns nullopt for any other file, which is assumed to be a wheel.
std::optional<tree::Tree> read_unless_wheel(Session& session, const std::string& path);
/// Resolves the dependencies of a directory or a single ELF file as this system's loader would.
resolve::Graph load_from_disk(Session& session, const tree::Tree& tree);

/// Prints the output of `show --json`.
void print_auditwheel_show(Session& session, const WheelAnalysis& analysis);

}  // namespace wheelfix::cli
