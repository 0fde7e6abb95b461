// Detecting data that deflate cannot compress.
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

std::uint64_t incompressible_size(ByteView data) {
  std::uint64_t size = 0;
  for (const zip::Run& run : zip::find_incompressible(data)) size += run.is_incompressible ? run.range.size : 0;
  return size;
}

TEST_CASE("an incompressible range is found at its offset") {
  Bytes data(64 * kKiB, 'a');
  append(data, noise(256 * kKiB, 1));
  append(data, Bytes(100, 'b'));
  const std::vector<zip::Run> runs = zip::find_incompressible(data);
  REQUIRE(runs.size() == 3);
  CHECK((runs[1].is_incompressible && !runs[0].is_incompressible && !runs[2].is_incompressible));
  CHECK((runs[1].range == Range{64 * kKiB, 256 * kKiB}));
  CHECK(runs[2].range.end() == data.size());
}

TEST_CASE("uniformly distributed bytes are compressible if they repeat") {
  for (const std::size_t period : {1000, 4096, 7 * 1024, 30'000})
    CHECK(incompressible_size(periodic(noise(period, 2), kMiB)) <= period);
  // A counter that skips one byte value, for each possible value.
  for (std::size_t absent = 0; absent < 256; ++absent) {
    Bytes period;
    for (std::size_t i = 1; i < 256; ++i) period.push_back(static_cast<std::uint8_t>(absent + i));
    CHECK(incompressible_size(periodic(period, 64 * kKiB)) == 0);
  }
}

TEST_CASE("random bytes of seven bits are compressible") {
  Bytes data = noise(kMiB, 3);
  for (std::uint8_t& byte : data) byte |= 0x80U;
  CHECK(incompressible_size(data) == 0);
}

}  // namespace
}  // namespace wheelfix::test
