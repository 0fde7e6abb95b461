#include "wheelfix/resolve/outside.hpp"

namespace wheelfix::resolve {

std::optional<policy::Policy> Outside::widest_policy(const policy::Platform& platform) {
  const std::vector<policy::Policy> policies = policy::policies_for(platform);
  if (!policies.empty()) return policies.back();
  // An architecture with no policy has the same system libraries.
  return platform.arch == "x86_64" ? std::nullopt : widest_policy({platform.libc, "x86_64"});
}

Answer excluded_by(const std::string& glob) {
  return {DependencyKind::excluded, nullptr, {Reason::Kind::excluded, glob}};
}

std::optional<Answer> Outside::before_wheel(const std::string& name) const {
  const std::string file = base_name(name);
  if (catalogue.is_driver(file)) return Answer{DependencyKind::driver, nullptr, {Reason::Kind::driver}};
  for (const std::string& given : excluded) {
    // A companion that is absent is known only by its pattern.
    if (matches(given, name) || matches(given, file) || (is_glob(name) && matches(name, given)))
      return excluded_by(given);
  }
  if (policy::is_libpython(file)) return Answer{DependencyKind::interpreter, nullptr, {Reason::Kind::interpreter}};
  return std::nullopt;
}

std::optional<Answer> Outside::after_wheel(const std::string& name) const {
  if (policy && policy->provides(name)) return Answer{DependencyKind::platform, nullptr, {Reason::Kind::platform}};
  if (catalogue.is_host(base_name(name)))
    return Answer{DependencyKind::user_provided, nullptr, {Reason::Kind::user_provided}};
  return std::nullopt;
}

DependencyKind Outside::to_bundle(const std::string& name) const {
  return catalogue.vendor(name) != nullptr ? DependencyKind::vendor : DependencyKind::other;
}

}  // namespace wheelfix::resolve
