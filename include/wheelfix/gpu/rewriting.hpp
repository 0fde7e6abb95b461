// Device code is made smaller in up to three steps: `prune`, `recompress` and `close_up`. The first two leave each
// container where it starts, with zeros behind it, and the last takes the zeros out. Each step works out where the
// code then lies, so that the file, which may be slow to read, is read back only once.
#pragma once

#include "wheelfix/gpu/device_code.hpp"

namespace wheelfix::gpu {

/// An ELF file, and the containers that it is meant to have in the usual sections.
struct Rewritten {
  Content content;
  DeviceCode code;
};

/// `code` is the content's own. Containers that host code names are marked, and no step touches them.
Rewritten start_rewriting(const Content& content, DeviceCode code);
/// Throws unless the content has just the containers and images that it is meant to.
void require_reads_back(const Rewritten& file);

/// An image of a fat binary, and its new bytes if it gets any.
struct Refill {
  DeviceImage image;
  std::optional<Content> bytes{};
};
/// Gives a fat binary just these images, which take no more room than it has. Returns it as it will be.
Container refill_fatbin(const Container& container, const std::vector<Refill>& images, Patches& patches);

Bytes little_endian(std::uint64_t value);

}  // namespace wheelfix::gpu
