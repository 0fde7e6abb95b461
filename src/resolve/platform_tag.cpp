#include "wheelfix/resolve/platform_tag.hpp"

#include <map>

#include "wheelfix/resolve/platforms.hpp"

namespace wheelfix::resolve {
namespace {

/// A file that would be in the wheel, and the system libraries that it depends on.
struct SystemUser {
  const Library* library = nullptr;
  std::string chain;
  Strings from_system;
};

std::map<std::string, SystemUser> system_users(const Graph& graph) {
  std::map<std::string, SystemUser> users;
  const auto add = [&](const Load& load, NodeIndex node) {
    const Library& library = load.library(node);
    if ((library.is_own() || library.origin == Origin::system) && !users.contains(library.name))
      users[library.name] = {&library, load.chain(node), {}};
  };
  for (const Load& load : graph.loads()) add(load, 0);
  const std::optional<policy::Policy> widest = ExternalLibraries::widest_policy(graph.platform());
  graph.for_each_dependency([&](const Load& load, const Edge& edge) {
    if (edge.has_target()) add(load, edge.to);
    // An excluded platform library must still comply: `--exclude` does not make every system's copy new enough.
    const bool excluded = edge.kind() == DependencyKind::excluded && widest && widest->provides(edge.name());
    const auto user = users.find(load.library(edge.from).name);
    if ((edge.kind() == DependencyKind::platform || excluded) && user != users.end())
      add_once(user->second.from_system, edge.name());
  });
  return users;
}

std::vector<PolicyViolation> find_policy_violations(const std::map<std::string, SystemUser>& users,
                                                    const policy::Policy& policy, bool check_isa) {
  std::vector<PolicyViolation> found;
  for (const auto& [name, user] : users) {
    // glibc loads a copy from `glibc-hwcaps/x86-64-v3` only on a processor of that level.
    const bool is_selected_by_hwcaps =
        matches(fmt::format("*/glibc-hwcaps/x86-64-v[{}-9]/*", user.library->elf_info().isa_level), "/" + name);
    for (const auto& violation :
         policy::violations(policy, user.library->elf_info(), user.from_system, check_isa && !is_selected_by_hwcaps))
      found.push_back({name, user.chain, violation});
  }
  return found;
}

}  // namespace

Hints PolicyViolation::hint() const {
  using Kind = policy::Violation::Kind;
  if (violation.kind == Kind::isa) {
    return {"rebuild with `-march=x86-64`",
            "if the code checks the processor's features at run time, pass `--disable-isa-ext-check`"};
  }
  if (violation.kind == Kind::python) return "rebuild against a standard build of Python";
  Hints hints{"rebuild on an older system, such as a manylinux image",
              "to support only newer systems, use a newer platform tag"};
  const bool is_part_of_libc = matches_any(
      {"libc.so*", "libm.so*", "libpthread.so*", "libdl.so*", "librt.so*", "libmvec.so*"}, violation.library);
  if (!is_part_of_libc) {
    hints.add(
        fmt::format("to copy the library into the wheel, pass `--include {}` to `wheelfix bundle`", violation.library));
  }
  return hints;
}

std::vector<PolicyViolation> find_policy_violations(const Graph& graph, const policy::Policy& policy, bool check_isa) {
  return find_policy_violations(system_users(graph), policy, check_isa);
}

std::vector<policy::Policy> candidate_policies(const policy::Platform& platform, const Strings& claimed) {
  std::vector<policy::Policy> policies = policy::policies_for(platform);
  if (platform.libc == policy::Libc::glibc || policies.empty()) return policies;
  for (const std::string& tag : claimed) {
    if (const auto policy = policy::policy_for(tag); policy && policy->parsed.libc == platform.libc) return {*policy};
  }
  return {policies.back()};
}

Verdict evaluate_tag(const Graph& graph, const Strings& claimed, bool check_isa) {
  const std::map<std::string, SystemUser> users = system_users(graph);
  Verdict verdict;
  for (const policy::Policy& policy : candidate_policies(graph.platform(), claimed)) {
    std::vector<PolicyViolation> found = find_policy_violations(users, policy, check_isa);
    if (found.empty()) {
      verdict.best = policy;
      break;
    }
    verdict.next = policy.tag;
    verdict.violations = std::move(found);
  }
  return verdict;
}

}  // namespace wheelfix::resolve
