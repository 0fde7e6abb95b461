// The scanner and the splicer against plain zlib. The input is a header that places patches, then a deflate stream.
#include "../unit/support/streams.hpp"
#include "target.hpp"
#include "wheelfix/io/limits.hpp"

void wheelfix::test::fuzz(ByteView input) {
  constexpr std::uint64_t kHeaderSize = 8;
  constexpr std::uint64_t kMost = 256 * kKiB;
  const ByteView header = slice(input, {0, kHeaderSize});
  const ByteView stream = input.subspan(kHeaderSize);
  Inflated inflated = zlib_inflate(stream, kMost);
  Bytes& data = inflated.data;
  if (data.empty() || data.size() > kMost) return;
  zip::MemberPtr member;
  const bool accepted = attempt([&] { member = scan_stream(stream, data, 16 * kKiB); });
  require(accepted == inflated.complete, "the scanner accepts the streams that zlib accepts");
  if (!accepted) return;
  require(member->entry.data.size == inflated.used, "the stream ends where zlib says");

  Content content = zip::content_of(member);
  for (const std::uint64_t field : {0, 2, 4}) {
    const std::uint64_t at = load(header, field, 2) * (data.size() - 1) / 0xFFFF;
    Patches patches(content);
    patches.write(at, {++data[at]});
    content = std::move(patches).apply();
  }
  Patches resized(content);
  data.resize(header[6] == 0 ? data.size() + header[7] : 1 + (data.size() * header[6] / 256));
  resized.resize(data.size());
  content = std::move(resized).apply();

  Written written;
  require(attempt([&] { written = write_member(content); }), "any valid stream can be spliced");
  require(holds_exactly(written, data), "zlib finds the patched content in the spliced stream");
}
