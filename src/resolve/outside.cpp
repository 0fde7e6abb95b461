#include "wheelfix/resolve/outside.hpp"

namespace wheelfix::resolve {

std::optional<policy::Policy> Outside::widest_policy(const policy::Platform& platform) {
  const std::vector<policy::Policy> policies = policy::policies_for(platform);
  if (!policies.empty()) return policies.back();
  // An architecture with no policy has the same system libraries.
  return platform.arch == "x86_64" ? std::nullopt : widest_policy({platform.libc, "x86_64"});
}

Answer excluded_by(const std::string& glob) {
  return {Class::excluded, nullptr, fmt::format("matches `--exclude {}`", glob)};
}

std::optional<Answer> Outside::first(const std::string& name) const {
  const std::string file = base_name(name);
  if (catalogue.is_driver(file)) return Answer{Class::driver, nullptr, "comes with the GPU driver"};
  for (const std::string& given : excluded) {
    // A companion that is absent is known only by its pattern.
    if (matches(given, name) || matches(given, file) || (is_glob(name) && matches(name, given)))
      return excluded_by(given);
  }
  if (policy::is_libpython(file)) return Answer{Class::interpreter, nullptr, "comes with Python"};
  return std::nullopt;
}

std::optional<Answer> Outside::last(const std::string& name) const {
  if (policy && policy->provides(name)) return Answer{Class::platform, nullptr, "every system has it"};
  if (catalogue.is_host(base_name(name))) return Answer{Class::host, nullptr, "must be the machine's own"};
  return std::nullopt;
}

Class Outside::to_bundle(const std::string& name) const {
  return catalogue.vendor(base_name(name)) != nullptr ? Class::vendor : Class::other;
}

}  // namespace wheelfix::resolve
