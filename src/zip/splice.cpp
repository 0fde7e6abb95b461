// Splicing.
//
// A deflate stream is a sequence of blocks, and a block refers only to the 32 KiB of output before it. Suppose that an
// edit changes a few bytes at x, and appends a trailer:
//
//     content      ......................x......................................tttt
//     old blocks   |  A  |  B  |  C  |   D   |  E  |  F  |  G  |  H  |   I    |
//     new stream   |  A  |  B  |  C  |    fresh    |  F  |  G  |  H  |    fresh     |
//
// A, B and C are unaffected. D contains x, and E starts less than 32 KiB after x, so both are deflated again. F, G and
// H refer only to unchanged bytes. Block I is marked as the last block, which it no longer is.
//
// Blocks can start at any bit, but newly deflated data starts and ends on a byte boundary. Shifting the reused blocks
// would mean rewriting every byte of them, and would break stored blocks, which are byte-aligned. So each seam between
// new and reused data is padded with empty blocks until the reused blocks have their original bit offset
// (`enter_stream` and `leave_stream`). They can then be copied as bytes.
//
// The CRC of a reused range can be derived from the CRCs at its two boundaries. So the CRC of the new content is known
// without inflating it, and inflating the new stream is an independent check.
#include "zip/splice.hpp"

#include <algorithm>

#include "wheelfix/io/error.hpp"
#include "wheelfix/io/limits.hpp"
#include "wheelfix/io/stream_hasher.hpp"
#include "wheelfix/zip/deflate.hpp"
#include "zip/inflate.hpp"

namespace wheelfix::zip {

std::vector<SpliceRange> plan_splice(const Member& original, const Content& content) {
  const Entry& entry = original.entry;
  std::vector<SpliceRange> ranges;
  std::uint64_t done = 0;
  const std::vector<Boundary>& cuts = original.boundaries;
  for (const auto& [range, from] : content.kept()) {
    // The first block depends on nothing. Any other block can be reused only if the window before it is unchanged.
    std::optional<Boundary> first;
    if (const auto cut = std::ranges::lower_bound(cuts, from + kWindow, {}, &Boundary::offset); cut != cuts.end())
      first = *cut;
    if (from == 0 && range.offset == 0) first = Boundary{};

    // The last block has the BFINAL flag. So it can be reused only at the end of the content, and no other block can be
    // reused there.
    const bool ends_content = range.end() == content.size();
    std::optional<Boundary> last;
    const auto after =
        std::ranges::upper_bound(cuts, from + range.size - (ends_content ? 1 : 0), {}, &Boundary::offset);
    if (after != cuts.begin()) last = *std::prev(after);
    if (ends_content && from + range.size == entry.size) last = {entry.data.size * 8, entry.size, entry.crc};

    if (!first || !last || first->offset >= last->offset) continue;
    const Range reused{range.offset + (first->offset - from), last->offset - first->offset};
    if (done < reused.offset) ranges.push_back({{done, reused.offset - done}});
    const Range bits{first->bit, last->bit - first->bit};
    ranges.push_back({reused, {{bits, crc32_join(first->crc, last->crc, reused.size)}}});
    done = reused.end();
  }
  if (done < content.size()) ranges.push_back({{done, content.size() - done}});
  return ranges;
}

ReusedBlocks cut_out(const Member& original, Range bits) {
  const std::uint64_t start = original.entry.data.offset;
  const auto byte_at = [&](std::uint64_t bit) { return original.file->read({start + (bit / 8), 1})[0]; };
  const std::uint64_t first = (bits.offset + 7) / 8;
  ReusedBlocks blocks{{}, {start + first, (bits.end() / 8) - first}, {}};
  if (bits.offset % 8 != 0) blocks.before = enter_stream(byte_at(bits.offset), bits.offset % 8);
  if (bits.end() % 8 != 0) blocks.after = leave_stream(byte_at(bits.end()), bits.end() % 8);
  return blocks;
}

Bytes verify_splice(const Member& original, std::uint64_t first_seam, Reader& stream, std::uint64_t size,
                    std::uint32_t crc, Workers* workers) {
  // The stream is identical to the original up to the first seam, so the original's checkpoints are valid there.
  const Checkpoint* saved = original.trusted ? nullptr : original.checkpoint_before(first_seam);
  Checkpoint state = saved == nullptr ? Checkpoint{{}, {}, Hasher()} : *saved;
  Inflater inflater(stream, {0, stream.size()}, state.at.bit, state.window);
  StreamHasher hash(workers, state.hash);
  Bytes buffer(256 * kKiB);
  while (!inflater.is_finished() && state.at.offset <= size) {
    const ByteView piece = ByteView(buffer).first(inflater.step(buffer));
    state.at.offset += piece.size();
    state.at.crc = crc32(state.at.crc, piece);
    hash.update(piece);
  }
  if (state.at.offset != size || state.at.crc != crc || (inflater.bit() + 7) / 8 != stream.size()) {
    throw internal_error("verification failed: the spliced data does not inflate to the edited file");
  }
  return hash.finish().sha256;
}

}  // namespace wheelfix::zip
