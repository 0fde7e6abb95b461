// The "judge" step: the rules of the gate. docs/rules.md describes each.
#pragma once

#include "wheelfix/gpu/arch.hpp"
#include "wheelfix/resolve/graph.hpp"

namespace wheelfix::check {

enum class Severity : bool { warning, error };

struct Finding {
  std::string rule;
  Severity severity;
  std::string file;
  std::string message;
  std::string hint;
  bool operator==(const Finding&) const = default;
};
using Findings = std::vector<Finding>;

struct Options {
  std::string plat;
  Strings exclude;
  gpu::Archs gpus;
  std::optional<std::uint64_t> max_size;
  Strings ignore;  ///< RULE or RULE:GLOB
  bool disable_isa_check = false;
};

Strings rule_names();
/// Throws if an option names a rule or a tag that does not exist.
void validate(const Options& options);

/// The wheel with the wheels `with` it and all that their requirements promise.
resolve::Site install(const resolve::Contents& contents, const std::vector<resolve::ProviderPtr>& with,
                      const gpu::Catalogue& catalogue);

/// Errors first.
Findings judge(const resolve::Contents& contents, const resolve::Site& site, const Options& options,
               const gpu::Catalogue& catalogue, Workers& workers);

}  // namespace wheelfix::check
