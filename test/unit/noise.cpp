// Telling noise from what deflate can shrink.
#include "zip/feeder.hpp"

#include "support/checks.hpp"
#include "support/streams.hpp"
#include "wheelfix/io/limits.hpp"

namespace wheelfix::test {
namespace {

Bytes periodic(const Bytes& period, std::size_t size) {
  Bytes bytes(size);
  for (std::size_t i = 0; i < size; ++i) bytes[i] = period[i % period.size()];
  return bytes;
}

std::uint64_t noise_in(ByteView data) {
  std::uint64_t size = 0;
  for (const zip::Run& run : zip::find_incompressible(data)) size += run.is_incompressible ? run.range.size : 0;
  return size;
}

TEST_CASE("noise is found where it lies") {
  Bytes data(64 * kKiB, 'a');
  append(data, noise(256 * kKiB, 1));
  append(data, Bytes(100, 'b'));
  const std::vector<zip::Run> runs = zip::find_incompressible(data);
  REQUIRE(runs.size() == 3);
  CHECK((runs[1].is_incompressible && !runs[0].is_incompressible && !runs[2].is_incompressible));
  CHECK((runs[1].range == Range{64 * kKiB, 256 * kKiB}));
  CHECK(runs[2].range.end() == data.size());
}

TEST_CASE("bytes that are all as common as each other are no noise if deflate finds them again") {
  for (const std::size_t period : {1000, 4096, 7 * 1024, 30'000})
    CHECK(noise_in(periodic(noise(period, 2), kMiB)) <= period);
  // Counting that passes over one value, whichever that is.
  for (std::size_t absent = 0; absent < 256; ++absent) {
    Bytes period;
    for (std::size_t i = 1; i < 256; ++i) period.push_back(static_cast<std::uint8_t>(absent + i));
    CHECK(noise_in(periodic(period, 64 * kKiB)) == 0);
  }
}

TEST_CASE("random bytes of seven bits are no noise") {
  Bytes data = noise(kMiB, 3);
  for (std::uint8_t& byte : data) byte |= 0x80U;
  CHECK(noise_in(data) == 0);
}

}  // namespace
}  // namespace wheelfix::test
