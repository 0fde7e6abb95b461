// The inputs of `show`, `tree` and `lddtree`.
#pragma once

#include "cli/session.hpp"
#include "wheelfix/check/check.hpp"
#include "wheelfix/resolve/platform_tag.hpp"
#include "wheelfix/resolve/platforms.hpp"
#include "wheelfix/resolve/system_libraries.hpp"

namespace wheelfix::cli {

// A wheel as `show` and `tree` see it: installed on a clean machine, with what it lacks there sought on this one.

/// How a name fares with all the files that need it.
struct NeededLibrary {
  resolve::DependencyKind kind = resolve::DependencyKind::missing;
  std::string path;
  Strings needed_by;
};

struct WheelAnalysis {
  WheelAnalysis(tree::PackedTree wheel, const std::vector<tree::Tree>& other_packages, const check::Options& options,
                const gpu::Catalogue& catalogue, resolve::SystemLibraries& system_libraries, Workers& workers);

  tree::PackedTree input;
  resolve::ExternalLibraries external;
  resolve::Installation installation;
  resolve::Graph graph;
  /// The tag that its symbols allow, counting the libraries that bundling would bring.
  resolve::Verdict verdict;
  std::map<std::string, NeededLibrary> libraries;

  [[nodiscard]] const wheel::Package& package() const { return input.tree.package(); }
  /// Whether it has native code, and all of that is for another machine or C library than its tags name.
  [[nodiscard]] bool is_for_another_platform() const;
  /// The libraries that a clean machine would lack.
  [[nodiscard]] Strings missing_libraries() const;
  [[nodiscard]] std::string symbol_tag() const {
    return verdict.best ? verdict.best->tag : "linux_" + graph.platform().arch;
  }
  /// The tag that it deserves as it is.
  [[nodiscard]] std::string tag() const {
    return missing_libraries().empty() ? symbol_tag() : "linux_" + graph.platform().arch;
  }
};

WheelAnalysis analyse_wheel(Session& session, const std::string& path);
/// The tree of a directory or a bare ELF file.
std::optional<tree::Tree> read_unless_wheel(Session& session, const std::string& path);
/// Such a tree, as this machine would load it.
resolve::Graph load_from_disk(Session& session, const tree::Tree& tree);

/// `show --json`.
void print_auditwheel_show(Session& session, const WheelAnalysis& analysis);

}  // namespace wheelfix::cli
