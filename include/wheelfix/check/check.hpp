// Runs the rules of `wheelfix check`. docs/rules.md describes each rule.
#pragma once

#include "wheelfix/gpu/arch.hpp"
#include "wheelfix/io/finding.hpp"
#include "wheelfix/resolve/graph.hpp"
#include "wheelfix/resolve/installation.hpp"
#include "wheelfix/system/system.hpp"
#include "wheelfix/tree/read_wheel.hpp"

namespace wheelfix::check {

/// Demangles the C++ symbols that a message has in backticks.
std::string demangle_names(const std::string& message);

/// Converts findings for a command that only passes them on. Keeps one finding for each cause, lowers errors to
/// warnings, and drops notes.
Findings as_warnings(const Findings& findings);

/// Globs for what a wheel must have, and must not have.
struct Contents {
  Strings required_files{};
  Strings forbidden_files{};
  Strings forbidden_needed{};
  Strings forbidden_exports{};
};

struct Options {
  std::string plat{};
  Strings exclude{};
  gpu::Archs gpus{};
  std::optional<std::uint64_t> max_size{};
  Strings ignore{};  ///< RULE or RULE:GLOB
  bool disable_isa_check = false;
  Strings preloaded{};
  std::string driver{};                    ///< the oldest NVIDIA driver that must work
  std::string python{};                    ///< the environment's interpreter, as a wheel tag: "cp312"
  std::string python_prefix{};             ///< where the interpreter and its headers are installed
  bool together = false;                   ///< check several wheels as one installation
  std::optional<unsigned> python_minor{};  ///< 12 if the environment's interpreter is Python 3.12
  bool is_diagnosis = false;               ///< the installation is a whole environment, as `doctor` reads it
  Contents contents{};
};

/// Throws a usage error if an option has an unknown rule or tag, or an invalid driver version.
void validate(const Options& options);

/// An installation, and the result of simulating the loader for it on one system.
struct CheckContext {
  const resolve::Installation& installation;
  const resolve::Graph& graph;
  const System& system;
  const Options& options;
  const gpu::Catalogue& catalogue;
  Workers& workers;
};

/// Returns a system that has no libraries, environment variables or GPU driver of its own.
const System& clean_system();

/// Runs the load rules, which check only whether files would load. Returns errors first.
Findings check_loading(const CheckContext& context);
/// Runs the rules that compare a distribution, packed or installed, with its own metadata and with the other installed
/// packages. Returns one list for each of the installation's distributions, in the same order.
std::vector<Findings> check_distributions(const CheckContext& context);
/// Runs the rules on what an installer would reject, for one of the installation's wheels.
Findings check_installing(const CheckContext& context, const resolve::Distribution& wheel,
                          const tree::Packing& packing);
/// Finds wheels that cannot be installed together: conflicting requirements, and different files at the same path.
Findings check_package_set(const CheckContext& context);
/// Drops the findings that match `--ignore`, and sorts the rest with errors first.
Findings without_ignored(Findings findings, const Strings& ignore);

/// Runs every rule on a wheel, as if installed on a clean system together with `other_packages`. Returns errors first.
Findings check_wheel(const tree::PackedTree& wheel, const std::vector<tree::Tree>& other_packages,
                     const Options& options, const gpu::Catalogue& catalogue, Workers& workers);

/// Returns true if LD_LIBRARY_PATH resolved the dependency to a system library that shadows an installed one.
bool is_shadowed_by_library_path(const resolve::Installation& installation, const resolve::Edge& edge);
/// Returns a hint with the shell command that removes `directory` from LD_LIBRARY_PATH.
std::string remove_from_library_path_hint(const System& system, const std::string& directory);

}  // namespace wheelfix::check
