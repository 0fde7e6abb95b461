// What each manylinux, musllinux and Android tag lets a wheel take from the system. The tables are in
// data/policies.toml.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "wheelfix/policy/platform.hpp"

namespace wheelfix::policy {

struct Policy {
  std::string tag;
  std::string alias;  ///< the legacy tag, if there is one
  Tag parsed;
  Strings libraries;
  std::set<std::string> versions;
  std::map<std::string, std::set<std::string>> forbidden;

  [[nodiscard]] bool provides(const std::string& library) const;
  [[nodiscard]] bool allows(const std::string& version) const;
};

/// A platform's policies, the most widely installable first. Empty if it has none.
std::vector<Policy> policies_for(const Platform& platform);
/// The rules that a tag promises. One between two policies, or after the last, has the older one's, with its own glibc.
std::optional<Policy> policy_for(const std::string& tag);

/// Throws unless `--plat` is empty, `auto`, a `linux_*` tag or a tag with a policy.
void require_known_tag(const std::string& plat);

struct Violation {
  enum class Kind : std::uint8_t { library, version, symbol, isa, python };
  Kind kind;
  std::string library;
  std::string what;  ///< reads on from the file's name: "needs `dlopen@GLIBC_2.34` from `libc.so.6`"
  Strings symbols{};
};

/// How a file breaks a policy, given which of its needed libraries come from the system.
std::vector<Violation> violations(const Policy& policy, const elf::Facts& facts, const Strings& from_system,
                                  bool check_isa);

}  // namespace wheelfix::policy
