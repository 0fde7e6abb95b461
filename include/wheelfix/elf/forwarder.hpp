// A library that has no code, and does nothing but load others. `dlsym` on it searches those.
#pragma once

#include "wheelfix/elf/facts.hpp"

namespace wheelfix::elf {

/// One for the machine of `like`, with the needs, the SONAME and the DT_RUNPATH of `linkage`.
Bytes make_forwarder(const Facts& like, const Linkage& linkage);

}  // namespace wheelfix::elf
