// The last resort for room in a file that can take no more program headers. The segment that is last in memory is
// copied to the end of the file, with its .bss written out, and can then grow. No address changes.
#pragma once

#include "wheelfix/elf/image.hpp"

namespace wheelfix::elf {

/// Not if it holds the program headers.
bool can_move_last_segment(const Image& image);

/// The map of the file after that, but for its size.
Image with_last_segment_last(Image image);
Content with_last_segment_last(const Content& content, const Image& image);

}  // namespace wheelfix::elf
