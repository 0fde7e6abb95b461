// The libraries that wheelfix writes from nothing: stubs, and forwarders, which have no code and only load others.
#pragma once

#include "wheelfix/elf/exports.hpp"

namespace wheelfix::elf {

struct Function {
  Export symbol;
  Word entry;  ///< in the code
};

/// The code must work at any address, and need no relocation.
struct Definitions {
  Strings versions{};
  std::vector<Function> functions{};
  Bytes code{};
};

/// One for the machine of `like`, with the needs, the SONAME and the search path of `linkage`.
Bytes make_library(const ElfInfo& like, const Linkage& linkage, Definitions definitions = {});

}  // namespace wheelfix::elf
