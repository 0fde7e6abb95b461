// The "judge" step: the rules of the gate. docs/rules.md describes each.
#pragma once

#include "wheelfix/check/summary.hpp"
#include "wheelfix/gpu/arch.hpp"
#include "wheelfix/resolve/graph.hpp"
#include "wheelfix/resolve/installation.hpp"
#include "wheelfix/tree/read_wheel.hpp"

namespace wheelfix::check {

struct Options {
  std::string plat{};
  Strings exclude{};
  gpu::Archs gpus{};
  std::optional<std::uint64_t> max_size{};
  Strings ignore{};  ///< RULE or RULE:GLOB
  bool disable_isa_check = false;
  Strings preloaded{};
  std::string driver{};  ///< the oldest that must work
};

/// Throws if an option names a rule, a tag or a driver that does not exist.
void validate(const Options& options);

/// The load rules, which ask only whether the installation's own files would load. They suit any tree. Errors first.
Findings judge_loading(const resolve::Installation& installation, const resolve::Graph& graph, const Options& options,
                       const gpu::Catalogue& catalogue, Workers& workers);

/// The rule `gpu-arch` alone. It finds nothing in a tree that has no device code.
Findings judge_architectures(const tree::Tree& tree, const Options& options, const gpu::Catalogue& catalogue,
                             Workers& workers);

/// Errors first.
Findings without_ignored(Findings findings, const Strings& ignore);

/// Every rule, on a wheel that is installed on a clean machine together with its `neighbours`. Errors first.
Findings judge_wheel(const tree::PackedTree& wheel, const std::vector<tree::Tree>& neighbours, const Options& options,
                     const gpu::Catalogue& catalogue, Workers& workers);

}  // namespace wheelfix::check
