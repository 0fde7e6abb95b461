// Which tags a resolved wheel can truthfully carry.
#pragma once

#include "wheelfix/policy/policy.hpp"
#include "wheelfix/resolve/graph.hpp"

namespace wheelfix::resolve {

struct PolicyViolation {
  std::string file;
  std::string chain;
  policy::Violation violation;

  /// "`demo/ext.so` needs `dlopen@GLIBC_2.34` from `libc.so.6`".
  [[nodiscard]] std::string text() const { return "`" + file + "` " + violation.what; }
  [[nodiscard]] std::string hint() const;
};

/// How the wheel's files, and the files of this machine that they load, break a policy.
std::vector<PolicyViolation> find_policy_violations(const Graph& graph, const policy::Policy& policy, bool check_isa);

struct Verdict {
  std::optional<policy::Policy> best;       ///< the most widely installable that holds
  std::string next;                         ///< the tag that it just misses, if any
  std::vector<PolicyViolation> violations;  ///< what keeps it from that
};

/// Nothing in a file shows which musl or Android it was built against, so there only the `claimed` tag, or else the
/// newest, is a candidate.
std::vector<policy::Policy> candidate_policies(const policy::Platform& platform, const Strings& claimed);
Verdict evaluate_tag(const Graph& graph, const Strings& claimed, bool check_isa);

}  // namespace wheelfix::resolve
