#include "wheelfix/zip/splice.hpp"

#include <algorithm>

#include "wheelfix/io/error.hpp"
#include "wheelfix/io/limits.hpp"
#include "wheelfix/zip/deflate.hpp"
#include "wheelfix/zip/inflate.hpp"

namespace wheelfix::zip {

std::vector<Stretch> plan_splice(const Member& original, const Content& content) {
  const Entry& entry = original.entry;
  std::vector<Stretch> stretches;
  std::uint64_t done = 0;
  const auto keep = [&](const Boundary& from, const Boundary& to) {
    if (from.offset >= to.offset) return;
    if (done < from.offset) stretches.push_back({{done, from.offset - done}});
    const Range range{from.offset, to.offset - from.offset};
    stretches.push_back({range, {{{from.bit, to.bit - from.bit}, crc32_join(from.crc, to.crc, range.size)}}});
    done = to.offset;
  };

  const std::vector<Boundary>& cuts = original.boundaries;
  const Boundary end{entry.data.size * 8, entry.size, entry.crc};
  std::vector<Range> changes = content.changed;
  // A new length changes the last block, which says that it is the last.
  if (content.size != entry.size) changes.push_back({std::max<std::uint64_t>(content.size, 1) - 1, 1});
  Boundary clean;
  for (const Range& change : changes) {
    const auto before = std::ranges::upper_bound(cuts, change.offset, {}, &Boundary::offset);
    if (before != cuts.begin()) keep(clean, *std::prev(before));
    const auto after = std::ranges::lower_bound(cuts, change.end() + kWindow, {}, &Boundary::offset);
    clean = after == cuts.end() ? end : *after;
  }
  if (content.size == entry.size) keep(clean, end);
  if (done < content.size) stretches.push_back({{done, content.size - done}});
  return stretches;
}

Graft cut_out(const Member& original, Range bits) {
  const std::uint64_t start = original.entry.data.offset;
  const auto byte_at = [&](std::uint64_t bit) { return original.file->read({start + (bit / 8), 1})[0]; };
  const std::uint64_t first = (bits.offset + 7) / 8;
  Graft graft{{}, {start + first, (bits.end() / 8) - first}, {}};
  if (bits.offset % 8 != 0) graft.before = enter_stream(byte_at(bits.offset), bits.offset % 8);
  if (bits.end() % 8 != 0) graft.after = leave_stream(byte_at(bits.end()), bits.end() % 8);
  return graft;
}

Bytes verify_splice(const Member& original, std::uint64_t first_seam, Reader& stream, std::uint64_t size,
                    std::uint32_t crc) {
  // Up to the first seam the stream is the original's, so the original's checkpoints hold for it.
  const Checkpoint* saved = original.checkpoint_before(first_seam);
  Checkpoint state = saved == nullptr ? Checkpoint{{}, {}, Hasher()} : *saved;
  Inflater inflater(stream, {0, stream.size()}, state.at.bit, state.window);
  Bytes buffer(256 * kKiB);
  while (!inflater.finished() && state.at.offset <= size) {
    const ByteView piece = ByteView(buffer).first(inflater.step(buffer));
    state.at.offset += piece.size();
    state.at.crc = crc32(state.at.crc, piece);
    state.hash.update(piece);
  }
  if (state.at.offset != size || state.at.crc != crc || (inflater.bit() + 7) / 8 != stream.size()) {
    throw damaged("the spliced data does not inflate to the edited file");
  }
  return state.hash.finish();
}

}  // namespace wheelfix::zip
