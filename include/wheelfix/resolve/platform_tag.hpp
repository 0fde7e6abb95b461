// Determines which platform tags a resolved wheel complies with.
#pragma once

#include "wheelfix/io/finding.hpp"
#include "wheelfix/policy/policy.hpp"
#include "wheelfix/resolve/graph.hpp"

namespace wheelfix::resolve {

struct PolicyViolation {
  std::string file;
  std::string chain;
  policy::Violation violation;

  /// Returns a clause such as "`demo/ext.so` requires `dlopen@GLIBC_2.34` from `libc.so.6`".
  [[nodiscard]] std::string text() const { return "`" + file + "` " + violation.what; }
  [[nodiscard]] Hints hint() const;
};

/// Returns the policy violations in the wheel's files, and in the files of this system that they load.
std::vector<PolicyViolation> find_policy_violations(const Graph& graph, const policy::Policy& policy, bool check_isa);

struct Verdict {
  std::optional<policy::Policy> best;       ///< the most widely installable policy that the wheel complies with
  std::string next;                         ///< the last tag that was tried and failed, if any
  std::vector<PolicyViolation> violations;  ///< why the wheel does not comply with `next`
};

/// Returns the policies to try, in order. A file does not record which musl or Android version it was built against, so
/// for those the only candidate is the `claimed` tag, or else the newest policy.
std::vector<policy::Policy> candidate_policies(const policy::Platform& platform, const Strings& claimed);
Verdict evaluate_tag(const Graph& graph, const Strings& claimed, bool check_isa);

}  // namespace wheelfix::resolve
