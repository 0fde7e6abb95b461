// A stub stands in for a library that must load and is never called. It has the library's linkage, versions and
// functions, and each function says what was called and aborts.
#pragma once

#include "wheelfix/elf/exports.hpp"

namespace wheelfix::elf {

/// What a call prints, round the function's name.
struct StubMessage {
  std::string before;
  std::string after;
};

/// Whether it is a library for x86-64 or aarch64.
bool can_have_stub(const ElfInfo& elf_info);
Bytes make_stub(const ElfInfo& original, const ExportTable& table, const StubMessage& message);
/// Whether `make_stub` wrote it.
bool is_stub(const ElfInfo& elf_info);

/// Whether loading it runs code of its own, besides what the compiler gives every library.
bool has_constructors(const Content& content);

/// Whether a library exists only to be linked against: its functions are all empty, or it says that it is a stub.
bool is_link_time_stub(const Content& content);

}  // namespace wheelfix::elf
