// The system libraries and symbol versions that each manylinux, musllinux and Android tag allows a wheel to use. The
// tables are in data/policies.toml.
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
  std::string arch;  ///< the Linux name, even for an Android tag

  static std::optional<Tag> parse(std::string_view text);
};

struct Platform {
  Libc libc = Libc::glibc;
  std::string arch;
};

/// Returns the file's architecture as platform tags spell it. An unsupported one gets a name that matches no tag.
std::string arch_of(const elf::ElfInfo& elf_info);
/// Infers the file's C library from DT_NEEDED and PT_INTERP. A bare `libc.so` means musl, unless `expected` is Android.
std::optional<Libc> libc_of(const elf::ElfInfo& elf_info, Libc expected);
/// Infers the C library from an extension module's suffix. `-linux-gnu` is inconclusive, because older Pythons used it
/// on musl too.
std::optional<Libc> libc_in_name(const std::string& name);

bool is_libpython(const std::string& name);
/// Whether `name` is the dynamic loader. On musl, this includes the names that the loader resolves to itself.
bool is_loader(const std::string& name, Libc libc);
/// Whether loading the library requires an executable stack. On older architectures, a missing PT_GNU_STACK implies
/// one.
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

/// Returns a platform's policies, the most widely installable first. The list is empty if it has none.
std::vector<Policy> policies_for(const Platform& platform);
/// Returns the policy for a tag. A tag between two known policies, or after the last, gets the older policy's rules
/// with the tag's own glibc version.
std::optional<Policy> policy_for(const std::string& tag);

/// Throws unless `--plat` is empty, `auto`, a `linux_*` tag or a tag with a policy.
void require_known_tag(const std::string& plat);

struct Violation {
  enum class Kind : std::uint8_t { library, version, symbol, isa, python };
  Kind kind;
  std::string library;
  std::string what;  ///< a verb phrase whose subject is the file: "requires `dlopen@GLIBC_2.34` from `libc.so.6`"
  Strings symbols{};
};

/// Returns the ways in which a file violates a policy. `from_system` lists its dependencies that the system provides.
std::vector<Violation> violations(const Policy& policy, const elf::ElfInfo& elf_info, const Strings& from_system,
                                  bool check_isa);

}  // namespace wheelfix::policy
