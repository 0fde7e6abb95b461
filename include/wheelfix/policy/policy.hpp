// What each manylinux, musllinux and Android tag lets a wheel take from the system. The tables are in
// data/policies.toml.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "wheelfix/elf/info.hpp"

namespace wheelfix::policy {

// Platform tags, and the platform that a file is built for.

enum class Libc : std::uint8_t { glibc, musl, android };
std::string_view name_of(Libc libc);

/// A Linux or Android platform tag. `linux_x86_64` has no libc.
struct Tag {
  std::optional<Libc> libc;
  unsigned major = 0;  ///< on Android, the API level
  unsigned minor = 0;
  std::string arch;  ///< as Linux spells it, on Android too

  static std::optional<Tag> parse(std::string_view text);
};

struct Platform {
  Libc libc = Libc::glibc;
  std::string arch;
};

/// The file's architecture as tags spell it, or a description that no tag has.
std::string arch_of(const elf::ElfInfo& elf_info);
/// The C library that the file shows signs of. A bare `libc.so` is musl's, unless `expected` is Android.
std::optional<Libc> libc_of(const elf::ElfInfo& elf_info, Libc expected);
/// The C library that an extension module's name speaks of. `-linux-gnu` says nothing: musl's Pythons once used it too.
std::optional<Libc> libc_in_name(const std::string& name);

bool is_libpython(const std::string& name);
/// The dynamic loader itself, and on musl the names that it answers to.
bool is_loader(const std::string& name, Libc libc);
/// Whether loading the library asks for an executable stack. On older architectures, not saying so does.
bool wants_executable_stack(const elf::ElfInfo& elf_info);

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
std::vector<Violation> violations(const Policy& policy, const elf::ElfInfo& elf_info, const Strings& from_system,
                                  bool check_isa);

}  // namespace wheelfix::policy
