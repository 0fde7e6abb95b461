// Platform tags, and the platform that a file is built for.
#pragma once

#include <optional>
#include <string>

#include "wheelfix/elf/facts.hpp"

namespace wheelfix::policy {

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
std::string arch_of(const elf::Facts& facts);
/// The C library that the file shows signs of. A bare `libc.so` is musl's, unless `expected` is Android.
std::optional<Libc> libc_of(const elf::Facts& facts, Libc expected);
/// The C library that an extension module's name speaks of. `-linux-gnu` says nothing: musl's Pythons once used it too.
std::optional<Libc> libc_in_name(const std::string& name);

bool is_libpython(const std::string& name);
/// The dynamic loader itself, and on musl the names that it answers to.
bool is_loader(const std::string& name, Libc libc);
/// Whether loading the library asks for an executable stack. On older architectures, not saying so does.
bool wants_executable_stack(const elf::Facts& facts);

}  // namespace wheelfix::policy
