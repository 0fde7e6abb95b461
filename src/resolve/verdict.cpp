#include "wheelfix/resolve/verdict.hpp"

#include <map>

namespace wheelfix::resolve {

std::string Breach::hint() const {
  using Kind = policy::Violation::Kind;
  if (violation.kind == Kind::isa)
    return "build with `-march=x86-64`, or pass `--disable-isa-ext-check` if the code checks the processor";
  if (violation.kind == Kind::python) return "build against a standard Python";
  if (matches_any({"libc.so*", "libm.so*", "libpthread.so*", "libdl.so*", "librt.so*", "libmvec.so*"},
                  violation.library)) {
    return "build in an older image, such as a manylinux one, or claim a newer tag";
  }
  return fmt::format("build in an older image, claim a newer tag, or bundle the library with `--include {}`",
                     violation.library);
}

std::vector<Breach> breaches(const Graph& graph, const policy::Policy& policy, bool check_isa) {
  struct Use {
    const Library* library = nullptr;
    std::string chain;
    Strings from_system;
  };
  std::map<std::string, Use> uses;
  for (const Load& load : graph.loads) {
    for (std::size_t node = 0; node < load.nodes.size(); ++node) {
      const Library& library = load.library(node);
      const bool ours = library.origin == Origin::wheel || library.origin == Origin::host;
      if (ours && !uses.contains(library.name())) uses[library.name()] = {&library, load.chain(node), {}};
    }
    for (const Edge& edge : load.edges) {
      const auto use = uses.find(load.library(edge.from).name());
      if (edge.answer.kind == Class::platform && use != uses.end()) add_once(use->second.from_system, edge.name);
    }
  }
  std::vector<Breach> found;
  for (const auto& [name, use] : uses) {
    for (const policy::Violation& violation :
         policy::violations(policy, use.library->facts(), use.from_system, check_isa)) {
      found.push_back({name, use.chain, violation});
    }
  }
  return found;
}

std::vector<policy::Policy> candidate_policies(const policy::Platform& platform, const Strings& claimed) {
  std::vector<policy::Policy> policies = policy::policies_for(platform);
  if (platform.libc == policy::Libc::glibc || policies.empty()) return policies;
  for (const std::string& tag : claimed) {
    if (const auto policy = policy::policy_for(tag); policy && policy->parsed.libc == platform.libc) return {*policy};
  }
  return {policies.back()};
}

Verdict judge_tag(const Graph& graph, const Strings& claimed, bool check_isa) {
  Verdict verdict;
  for (const policy::Policy& policy : candidate_policies(graph.platform, claimed)) {
    std::vector<Breach> found = breaches(graph, policy, check_isa);
    if (found.empty()) {
      verdict.best = policy;
      break;
    }
    verdict.next = policy.tag;
    verdict.obstacles = std::move(found);
  }
  return verdict;
}

}  // namespace wheelfix::resolve
