// Work that runs in parallel with other work: the spool, and hashing on another core.
#include <fcntl.h>
#include <unistd.h>
#include <filesystem>

#include "support/checks.hpp"
#include "support/streams.hpp"
#include "wheelfix/io/spool.hpp"
#include "wheelfix/io/stream_hasher.hpp"

namespace wheelfix::test {
namespace {

Bytes bytes_in(const Descriptor& file) {
  return bytes_of(content_of(std::make_shared<const OpenFile>(Descriptor(dup(file.get())), "result")));
}

void ignore_progress(std::uint64_t /*count*/) {}

std::string scratch() { return std::filesystem::temp_directory_path(); }

TEST_CASE("a spool holds what was appended, with each header as it was last written") {
  const Bytes data = noise(3 * kBlockSize, 1);
  const OpenFilePtr source = memory_file(data);
  // The header is before the end of a block, across it, and after it.
  for (const std::size_t before : {kBlockSize - 9, kBlockSize - 4, kBlockSize - 2, kBlockSize}) {
    const Descriptor file(open(scratch().c_str(), O_TMPFILE | O_RDWR | O_CLOEXEC, 0600));
    Spool spool(file, "result");
    spool.append(ByteView(data).first(before));
    spool.write_header(before, as_bytes("????"));
    spool.write_header(before, as_bytes("he??"));
    spool.append({source, {0, data.size()}}, ignore_progress);
    spool.write_header(before + 2, as_bytes("ad"));
    CHECK_REFUSED(spool.write_header(spool.size() + 1, as_bytes("x")), "header");
    spool.finish();

    Bytes expected(data.begin(), data.begin() + static_cast<std::ptrdiff_t>(before));
    append(expected, as_bytes("head"));
    append(expected, data);
    CHECK((bytes_in(file) == expected));
  }
}

TEST_CASE("a stream's hash and its marks are the same with idle workers, busy ones and none") {
  const Bytes data = noise(5 * kMiB, 4);
  const auto check = [&](Workers* workers) {
    StreamHasher stream(workers);
    Hasher plain;
    std::vector<Bytes> marks;
    for (std::size_t at = 0; at < data.size(); at += 300'000) {
      const ByteView piece = ByteView(data).subspan(at, std::min<std::size_t>(300'000, data.size() - at));
      stream.update(piece);
      stream.mark();
      plain.update(piece);
      marks.push_back(Hasher(plain).finish());
    }
    StreamHasher::Result result = stream.finish();
    CHECK((result.sha256 == plain.finish()));
    REQUIRE(result.marks.size() == marks.size());
    for (std::size_t i = 0; i < marks.size(); ++i) CHECK((result.marks[i].finish() == marks[i]));
  };
  check(nullptr);
  Workers workers(1);
  while (!workers.has_idle()) std::this_thread::yield();
  check(&workers);
  std::promise<void> release;
  workers.submit([released = release.get_future().share()] {
    released.wait();
    return true;
  });
  check(&workers);
  release.set_value();
}

TEST_CASE("a search finds what straddles two pieces, once, and stops when it has enough") {
  std::string text(600 * kKiB, '.');
  const std::vector<std::uint64_t> places{0, (256 * kKiB) - 2, (512 * kKiB) - 4, text.size() - 4};
  for (const std::uint64_t place : places) text.replace(place, 4, "name");
  const auto reader = content_of(memory_file(as_bytes(text))).open();
  CHECK((reader->find({0, text.size()}, "name", 9) == places));
  CHECK(reader->find({0, text.size()}, "name", 2).size() == 2);
  CHECK(reader->find({1, text.size() - 2}, "name", 9).size() == 2);
}

}  // namespace
}  // namespace wheelfix::test
