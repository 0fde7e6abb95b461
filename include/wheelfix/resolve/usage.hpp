// Which of a file's symbols come from one of its libraries.
#pragma once

#include "wheelfix/gpu/catalogue.hpp"
#include "wheelfix/resolve/library.hpp"

namespace wheelfix::resolve {

struct Usage {
  std::vector<const elf::Import*> symbols;
  bool certain = false;  ///< whether no symbols would mean that the library is unused
};

/// Goes by version needs, by the exports of `provider` if there is one, and otherwise by the catalogue's prefixes.
Usage usage_of(const elf::Facts& file, const std::string& name, const Library* provider,
               const gpu::Catalogue& catalogue);

}  // namespace wheelfix::resolve
