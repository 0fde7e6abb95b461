// Writes the libraries that wheelfix generates: stubs, shims, and forwarders, which have no code and only load others.
#pragma once

#include "wheelfix/elf/exports.hpp"

namespace wheelfix::elf {

struct Function {
  Export symbol;
  Word entry;  ///< its offset in the code
};

/// The code must work at any address, and need no relocation.
struct Definitions {
  Strings versions{};
  std::vector<Function> functions{};
  Bytes code{};
  /// The offset in the code of a 32-bit field, which is set to the distance from itself to a writable zero byte.
  Word flag_distance = 0;
  std::string auxiliary{};  ///< the value of DT_AUXILIARY, if any
};

/// Returns a library for the architecture of `like`, with the dependencies, SONAME and search path of `linkage`.
Bytes make_library(const ElfInfo& like, const Linkage& linkage, Definitions definitions = {});

}  // namespace wheelfix::elf
