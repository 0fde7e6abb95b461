// The "judge" step: the rules of the gate. docs/rules.md describes each.
#pragma once

#include "wheelfix/gpu/arch.hpp"
#include "wheelfix/io/finding.hpp"
#include "wheelfix/resolve/graph.hpp"
#include "wheelfix/resolve/installation.hpp"
#include "wheelfix/system/system.hpp"
#include "wheelfix/tree/read_wheel.hpp"

namespace wheelfix::check {

// Findings of the gate, as the commands that do not judge pass them on.

/// A message with its C++ names as in source code.
std::string demangle_names(const std::string& message);

/// One cause is told once, and none as more than a warning. Notes are left out.
Findings as_warnings(const Findings& findings);

struct Options {
  std::string plat{};
  Strings exclude{};
  gpu::Archs gpus{};
  std::optional<std::uint64_t> max_size{};
  Strings ignore{};  ///< RULE or RULE:GLOB
  bool disable_isa_check = false;
  Strings preloaded{};
  std::string driver{};         ///< the oldest that must work
  std::string python{};         ///< the interpreter of an environment, as in a wheel's tags: "cp312"
  std::string python_prefix{};  ///< where that is installed, with its headers
  bool together = false;        ///< several wheels are judged as one installation
};

/// Throws if an option names a rule, a tag or a driver that does not exist.
void validate(const Options& options);

/// An installation, as some machine has loaded it.
struct CheckContext {
  const resolve::Installation& installation;
  const resolve::Graph& graph;
  const System& system;
  const Options& options;
  const gpu::Catalogue& catalogue;
  Workers& workers;
};

/// One that has nothing of its own.
const System& clean_system();

/// The load rules, which ask only whether the judged files would load. Errors first.
Findings check_loading(const CheckContext& context);
/// The rules that hold a distribution against what it says of itself and what lies beside it, whether it is a wheel or
/// is installed. There is one list for each of the installation's distributions, in their order.
std::vector<Findings> check_distributions(const CheckContext& context);
/// The rules on what an installer would refuse, for one of an installation's wheels.
Findings check_installing(const CheckContext& context, const resolve::Distribution& wheel,
                          const tree::Packing& packing);
/// The rules on wheels that cannot be installed together: conflicting requirements, and files at one path.
Findings check_package_set(const CheckContext& context);
/// Errors first.
Findings without_ignored(Findings findings, const Strings& ignore);

/// Every rule, on a wheel that is installed on a clean machine together with its `neighbours`. Errors first.
Findings check_wheel(const tree::PackedTree& wheel, const std::vector<tree::Tree>& other_packages,
                     const Options& options, const gpu::Catalogue& catalogue, Workers& workers);

/// Whether LD_LIBRARY_PATH led to a library of the machine, though the installation has one of that name.
bool is_captured(const resolve::Installation& installation, const resolve::Edge& edge);
/// The hint that takes a directory out of the machine's LD_LIBRARY_PATH.
std::string take_off_library_path(const System& system, const std::string& directory);

}  // namespace wheelfix::check
