// Seeded property tests of the splice: whatever wrote a stream and wherever it is patched, plain zlib must find
// exactly the patched content in the result.
#include "zip/splice.hpp"

#include <libdeflate.h>
#include <zlib-ng.h>
#include <random>
#include <set>

#include "support/checks.hpp"
#include "support/streams.hpp"
#include "wheelfix/zip/deflate.hpp"
#include "zip/inflate.hpp"

namespace wheelfix::test {
namespace {

using namespace zip;

constexpr std::uint64_t kSpacing = 64 * kKiB;

/// The standard fixes this engine's numbers, but not those of its distributions.
class Chance {
 public:
  explicit Chance(unsigned seed) : engine_(seed) {}
  std::uint64_t below(std::uint64_t bound) { return engine_() % bound; }

  /// Bytes from a range of `alphabet` values, which is chosen anew each time.
  Bytes bytes(std::uint64_t size, unsigned alphabet = 256) {
    Bytes result(size);
    const std::uint64_t first = below(257 - alphabet);
    for (std::uint8_t& byte : result) byte = static_cast<std::uint8_t>(first + below(alphabet));
    return result;
  }

 private:
  std::mt19937_64 engine_;
};

/// Runs of text-like bytes, of random bytes, and of copies from almost as far back as a match can reach.
const Bytes& sample_data() {
  static const Bytes kData = [] {
    Chance chance(1);
    Bytes data = chance.bytes(kWindow, 16);
    while (data.size() < 400 * kKiB) {
      const std::uint64_t size = chance.below(12'000);  // on its own line: compilers differ in the order of arguments
      append(data, chance.bytes(size, chance.below(4) == 0 ? 256 : 16));
      const Bytes echo(data.end() - 32'400, data.end() - 24'000);
      append(data, echo);
    }
    return data;
  }();
  return kData;
}

Bytes by_zlib_ng(const Bytes& data, int level) {
  Bytes out(2 * data.size());
  std::size_t size = out.size();
  REQUIRE(zng_compress2(out.data(), &size, data.data(), data.size(), level) == Z_OK);
  const ByteView raw = slice(out, {2, size - 6});  // without the zlib format's header and checksum
  return {raw.begin(), raw.end()};
}

Bytes by_libdeflate(const Bytes& data, int level) {
  Bytes out(2 * data.size());
  libdeflate_compressor* compressor = libdeflate_alloc_compressor(level);
  out.resize(libdeflate_deflate_compress(compressor, data.data(), data.size(), out.data(), out.size()));
  libdeflate_free_compressor(compressor);
  return out;
}

/// A member, and two forms of what it should become: patches over it, and plain bytes.
struct Trial {
  MemberPtr member;
  Content content;
  Bytes expected;

  Trial(const Bytes& stream, const Bytes& data)
      : member(scan_stream(stream, data, kSpacing)), content(zip::content_of(member)), expected(data) {}

  void write(std::uint64_t offset, const Bytes& bytes) {
    Patches patches(content);
    patches.write(offset, bytes);
    content = std::move(patches).apply();
    expected.resize(content.size());
    std::ranges::copy(bytes, Buffer(expected).subspan(offset).begin());
  }

  void flip(std::uint64_t offset) { write(offset, {static_cast<std::uint8_t>(~expected.at(offset))}); }

  void truncate(std::uint64_t size) {
    Patches patches(content);
    patches.resize(size);
    content = std::move(patches).apply();
    expected.resize(size);
  }

  [[nodiscard]] Written splice() const {
    Written written = write_member(content);
    CHECK(holds_exactly(written, expected));
    return written;
  }
};

/// What was at the seams: the bit phases at which old blocks were entered and left, and the types of those entered.
struct Seams {
  std::set<std::uint64_t> entered, left, types;

  void note(const Trial& trial) {
    const Member& member = *trial.member;
    for (const SpliceRange& stretch : plan_splice(member, trial.content)) {
      if (!stretch.kept) continue;
      const Range bits = stretch.kept->bits;
      if (stretch.range.end() != trial.content.size()) left.insert(bits.end() % 8);
      if (bits.offset == 0) continue;
      entered.insert(bits.offset % 8);
      const Bytes header = member.file->read({member.entry.data.offset + (bits.offset / 8), 2});
      types.insert(load(header, 0, 2) >> ((bits.offset % 8) + 1) & 3U);
    }
  }
};

void patch_at_random(Trial& trial, Chance& chance) {
  const std::uint64_t size = trial.expected.size();
  for (std::uint64_t count = 1 + chance.below(3); count != 0; --count) {
    const std::uint64_t offset = chance.below(size);
    trial.write(offset, chance.bytes(1 + chance.below(300)));
  }
  if (chance.below(4) == 0) trial.flip(0);
  if (chance.below(4) == 0) trial.flip(size - 1);
  if (chance.below(4) == 0) trial.truncate(1 + chance.below(size));
  if (chance.below(4) == 0) trial.write(trial.expected.size(), chance.bytes(1 + chance.below(5000), 16));
}

TEST_CASE("random patches splice into every compressor's blocks, at all eight bit phases") {
  const Bytes& data = sample_data();
  const std::vector<std::pair<std::string, Bytes>> streams{
      {"zlib, stored", zlib_deflate(data, Blocks::stored, 9000)},
      {"zlib, fixed", zlib_deflate(data, Blocks::fixed, 3000)},
      {"zlib, dynamic", zlib_deflate(data, Blocks::dynamic, 5000)},
      {"zlib-ng 2", by_zlib_ng(data, 2)},
      {"zlib-ng 9", by_zlib_ng(data, 9)},
      {"libdeflate 1", by_libdeflate(data, 1)},
      {"libdeflate 9", by_libdeflate(data, 9)},
  };
  Seams seams;
  unsigned seed = 0;
  for (const auto& source : streams) {
    const Trial original(source.second, data);
    std::uint64_t reused = 0;
    for (int round = 0; round < 24; ++round) {
      Chance chance(++seed);
      INFO(source.first, ", seed ", seed);
      Trial trial = original;
      patch_at_random(trial, chance);
      seams.note(trial);
      reused += trial.splice().reused;
    }
    INFO(source.first);
    CHECK(reused > 4 * source.second.size());  // or the rounds would have tested only recompression
  }
  CHECK(seams.entered.size() == 8);
  CHECK(seams.left.size() == 8);
  CHECK(seams.types == std::set<std::uint64_t>{0, 1, 2});
}

TEST_CASE("a stored block can be entered at any phase") {
  Chance chance(2);
  Seams seams;
  for (int round = 0; round < 48; ++round) {
    // zlib compresses the first block, which ends at any bit, and stores the random bytes.
    Bytes data = chance.bytes(kWindow + 1, 2);
    append(data, chance.bytes(2000));
    Trial trial(zlib_deflate(data, Blocks::fixed, kWindow + 1), data);
    trial.flip(0);
    seams.note(trial);
    CHECK(trial.splice().reused > 2000);
  }
  CHECK(seams.entered.size() == 8);
  CHECK(seams.types == std::set<std::uint64_t>{0});
}

TEST_CASE("changes at the ends and at a block's edges cost only the blocks that can see them") {
  const Bytes& data = sample_data();
  const Trial original(zlib_deflate(data, Blocks::dynamic, 5000), data);
  const std::uint64_t most = original.member->entry.data.size * 85 / 100;
  const std::uint64_t edge = original.member->boundaries.at(original.member->boundaries.size() - 2).offset;
  for (const std::uint64_t offset : {std::uint64_t{0}, edge - kWindow - 1, edge - kWindow, edge - 1, edge, edge + 1,
                                     std::uint64_t{data.size() - 1}}) {
    CAPTURE(offset);
    Trial flipped = original;
    flipped.flip(offset);
    CHECK(flipped.splice().reused > most);
    Trial cut = original;
    cut.truncate(offset + 1);
    CHECK((cut.splice().reused != 0) == (offset != 0));
  }
  Trial appended = original;
  appended.write(data.size() + 100, Bytes(kChunk, 'x'));
  CHECK(appended.splice().reused > most);
}

TEST_CASE("a block is kept only if it starts a whole window after the change") {
  const Bytes& data = sample_data();
  const Trial original(zlib_deflate(data, Blocks::dynamic, 5000), data);
  const std::uint64_t edge = original.member->boundaries.at(20).offset;
  const auto kept_from = [&](std::uint64_t offset) {
    Trial trial = original;
    trial.flip(offset);
    return plan_splice(*trial.member, trial.content).back().range.offset;
  };
  CHECK(kept_from(edge - kWindow - 1) == edge);
  CHECK(kept_from(edge - kWindow) > edge);
}

TEST_CASE("many patches splice, and the result can be spliced again") {
  Bytes data;
  for (int copy = 0; copy < 6; ++copy) append(data, sample_data());
  Bytes stream = zlib_deflate(data, Blocks::dynamic, 4000);
  Chance chance(3);
  for (const std::uint64_t step : {60'000, 500'000, 700'000}) {
    Trial trial(stream, data);
    for (std::uint64_t at = chance.below(50'000); at + 1000 < data.size(); at += step) {
      for (int near = 0; near < 4; ++near) trial.flip(at + chance.below(1000));
    }
    CHECK(plan_splice(*trial.member, trial.content).size() > data.size() / step);
    stream = trial.splice().stream;
    data = trial.expected;
  }
}

TEST_CASE("a corrupt seam is caught") {
  const Bytes& data = sample_data();
  Trial trial(zlib_deflate(data, Blocks::dynamic, 5000), data);
  trial.flip(200'000);
  const std::vector<SpliceRange> stretches = plan_splice(*trial.member, trial.content);
  REQUIRE(stretches.size() == 3);
  const Written written = trial.splice();
  const auto verify = [&](const Bytes& stream) {
    return verify_splice(*trial.member, stretches[0].range.end() - 1, *wheelfix::content_of(stream).open(), data.size(),
                         written.crc);
  };
  CHECK(verify(written.stream) == written.sha256);

  const auto kept_bytes = [&](std::size_t i) {
    return stretches[i].kept.value_or(SpliceRange::Blocks{}).bits.size / 8;
  };
  int caught = 0;
  for (const std::uint64_t seam : {kept_bytes(0), written.stream.size() - kept_bytes(2)}) {
    for (std::uint64_t bit = (seam - 12) * 8; bit < (seam + 8) * 8; bit += 3) {
      Bytes stream = written.stream;
      stream[bit / 8] ^= static_cast<std::uint8_t>(1U << (bit % 8));
      // Some bits are padding, so zlib decides which flips matter.
      if (holds_exactly({stream, written.crc, written.sha256}, trial.expected)) continue;
      CAPTURE(bit);
      CHECK_THROWS_AS(verify(stream), Error);
      ++caught;
    }
  }
  CHECK(caught > 80);
  Bytes longer = written.stream;
  longer.push_back(0);
  CHECK_REFUSED(verify(longer), "verification");
  CHECK_REFUSED(verify({written.stream.begin(), written.stream.end() - 1}), "unexpected end");
}

TEST_CASE("chunks deflated apart, at every level, join into one stream") {
  const ByteView data = ByteView(sample_data()).first(13 * std::size_t{5000});
  Bytes stream;
  for (int level = 0; level <= 12; ++level) {
    append(stream, deflate_chunk(data.subspan(level * std::size_t{5000}, 5000), {level}, level == 12));
  }
  const Inflated inflated = zlib_inflate(stream, data.size());
  CHECK(inflated.complete);
  CHECK(std::ranges::equal(inflated.data, data));
}

TEST_CASE("a deflated member can be read anywhere, in any order") {
  const Bytes& data = sample_data();
  const MemberPtr member = scan_stream(by_libdeflate(data, 6), data, kSpacing);
  CHECK(member->checkpoints.size() >= 3);
  const auto reader = zip::content_of(member).open();
  Chance chance(4);
  for (int round = 0; round < 100; ++round) {
    const Range range{chance.below(data.size() - 9000), chance.below(9000)};
    CHECK(std::ranges::equal(reader->read(range), slice(data, range)));
  }
}

}  // namespace
}  // namespace wheelfix::test
