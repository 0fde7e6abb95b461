// Zip headers, and the scan of an entry.
#include "support/checks.hpp"
#include "support/streams.hpp"
#include "wheelfix/wheel/package.hpp"

namespace wheelfix::test {
namespace {

using namespace zip;

/// A stored member, and the ways in which a test can spoil it.
struct Stored {
  std::string name = "a";
  std::string data = "abc";
  std::string extra{};  ///< in the directory
  std::string before{};
  std::string after{};
  std::uint64_t flags = 0;
};

std::string archive_of(const std::vector<Stored>& members) {
  std::string front;
  std::string directory;
  for (const Stored& stored : members) {
    const std::string shared = packed(2, {20, stored.flags, kStored, 0, 0x21}) +
                               packed(4, {zlib_crc(as_bytes(stored.data)), stored.data.size(), stored.data.size()}) +
                               packed(2, {stored.name.size()});
    front += stored.before;
    directory += "PK\1\2\24\3" + shared + packed(2, {stored.extra.size(), 0, 0, 0}) +
                 packed(4, {0100755U << 16U, front.size()}) + stored.name + stored.extra;
    front += "PK\3\4" + shared + packed(2, {0}) + stored.name + stored.data + stored.after;
  }
  return front + directory + "PK\5\6" + packed(2, {0, 0, members.size(), members.size()}) +
         packed(4, {directory.size(), front.size()}) + packed(2, {0});
}

/// Overwrites bytes at an offset from the last `magic`.
std::string spoiled(std::string archive, std::string_view magic, std::size_t offset, const std::string& bytes) {
  return archive.replace(archive.rfind(magic) + offset, bytes.size(), bytes);
}

Archive parsed(const std::string& archive) { return read_archive(memory_file(as_bytes(archive))); }

/// Returns the archive's flaws, and checks that its entries are readable anyway.
Strings flaws_of(const std::string& bytes) {
  const Archive archive = parsed(bytes);
  for (const Entry& entry : archive.entries) CHECK(read_member(archive, entry) == "abc");
  Strings flaws;
  for (const Flaw& flaw : archive.flaws) flaws.push_back(flaw.what);
  return flaws;
}

bool has_only_flaw(const std::string& bytes, std::string_view keyword) {
  const Strings flaws = flaws_of(bytes);
  return flaws.size() == 1 && has(flaws[0], keyword);
}

TEST_CASE("a valid archive has its entries in order, and no flaws") {
  const Archive archive = parsed(archive_of({{"b", "first"}, {"a/", ""}}));
  REQUIRE(archive.entries.size() == 2);
  CHECK(archive.flaws.empty());
  CHECK(archive.entries[0].data == Range{31, 5});
  CHECK(archive.entries[0].mode == 0100755);
  CHECK(archive.entries[1].is_directory());
  CHECK(read_member(archive, archive.entries[0]) == "first");
}

TEST_CASE("what PyPI or uv would reject is a flaw, and can be read") {
  const std::string valid = archive_of({{}});
  CHECK(has_only_flaw(valid + "x", "after"));
  CHECK(has(join(flaws_of("#!/bin/sh\n" + valid), "\n"), "end record"));
  CHECK(has_only_flaw(archive_of({{}, {.name = "b", .before = "x"}}), "before"));
  CHECK(has_only_flaw(archive_of({{.after = "x"}}), "directory"));
  CHECK(has_only_flaw(archive_of({{.after = "PK\7\10" + packed(4, {0, 3, 3}), .flags = 8}}), "data descriptor"));
  CHECK(has_only_flaw(archive_of({{.extra = packed(2, {7, 9})}}), "extra field"));
  CHECK(has_only_flaw(archive_of({{.name = "\xC3\xA9"}}), "UTF-8"));
  CHECK(flaws_of(archive_of({{.name = "\xC3\xA9", .flags = 0x800}})).empty());
  CHECK(has_only_flaw(spoiled(valid, "PK\3\4", 22, "\4"), "header"));
  CHECK(has_only_flaw(spoiled(valid, "PK\5\6", 8, packed(2, {2, 2})), "count"));
}

TEST_CASE("a field repeated many times is one flaw, and one copy of the name") {
  CHECK(has_only_flaw(archive_of({{.extra = repeated(packed(2, {7, 0}), 3)}}), "extra field"));
}

TEST_CASE("ZIP64 fields and end records are followed") {
  const auto with_size = [](std::uint64_t size) {
    const std::string archive = archive_of({{.extra = packed(2, {1, 16}) + packed(8, {size, 3})}});
    return spoiled(archive, "PK\1\2", 20, repeated("\xFF", 8));
  };
  CHECK(flaws_of(with_size(3)).empty());
  CHECK_REFUSED(parsed(with_size(std::uint64_t{1} << 50U)), "limit");

  const std::string front = with_size(3).substr(0, with_size(3).size() - 22);
  const auto with_count = [&](std::uint64_t count) {
    const std::uint64_t directory = front.find("PK\1\2");
    return front + "PK\6\6" + packed(8, {44}) + packed(4, {0x2D002D, 0, 0}) +
           packed(8, {count, count, front.size() - directory, directory}) + "PK\6\7" +
           packed(4, {0, front.size(), 0, 1}) + "PK\5\6" + packed(4, {0}) + repeated("\xFF", 12) + packed(2, {0});
  };
  CHECK(flaws_of(with_count(1)).empty());
  CHECK_REFUSED(parsed(with_count(std::uint64_t{1} << 40U)), "limit");
}

TEST_CASE("corrupt zip headers are rejected, with the cause") {
  const std::string valid = archive_of({{}, {}});
  CHECK_REFUSED(parsed(""), "empty");
  CHECK_REFUSED(parsed("\x1F\x8B\x08"), "source");
  CHECK_REFUSED(parsed("<html>"), "<html>");
  for (std::size_t size = 2; size < valid.size(); ++size) CHECK_REFUSED(parsed(valid.substr(0, size)), "truncated");
  CHECK_REFUSED(parsed(spoiled(valid, "PK\1\2", 42, packed(4, {0}))), "overlap");
  CHECK_REFUSED(parsed(spoiled(valid, "PK\1\2", 20, "\4")), "overlap");
  CHECK_REFUSED(parsed(spoiled(valid, "PK\1\2", 22, "\1")), "past the end");
  CHECK_REFUSED(parsed(spoiled(valid, "PK\3\4", 30, "b")), "name");
  CHECK_REFUSED(parsed(spoiled(valid, "PK\5\6", 18, "\1")), "outside");
  CHECK_REFUSED(parsed(archive_of({{.flags = 1}})), "encrypted");
}

TEST_CASE("an archive is a wheel if it has one dist-info and only safe names") {
  const auto package_with = [](const std::string& name) {
    return wheel::read_package(
        parsed(archive_of({{"a.dist-info/METADATA", "Name: A_b"}, {"a.dist-info/WHEEL"}, {name}})));
  };
  CHECK(package_with("a/b.dist-info/METADATA").name() == "a-b");
  CHECK_REFUSED(package_with("b.dist-info/METADATA"), "`b.dist-info`");
  CHECK_REFUSED(package_with("../a"), "`../a`");
  CHECK_REFUSED(wheel::read_package(parsed(archive_of({{"a-1.0/PKG-INFO"}}))), "source");
  CHECK_REFUSED(wheel::read_package(parsed(archive_of({{"a.dist-info/METADATA"}}))), "`a.dist-info/WHEEL`");
}

TEST_CASE("a scan verifies an entry against the central directory") {
  const std::string text = repeated("some text, ", 30);
  const Bytes stream = zlib_deflate(as_bytes(text), Blocks::dynamic, 100);
  CHECK_FALSE(scan_stream(stream, as_bytes(text), kMiB)->padded);
  CHECK_REFUSED(scan_stream(stream, as_bytes(text.substr(1)), kMiB), "329");
  CHECK_REFUSED(scan_stream(stream, as_bytes(text + "x"), kMiB), "331");
  CHECK_REFUSED(scan_stream(stream, as_bytes(text.substr(1) + "x"), kMiB), "CRC");
  for (std::size_t size = 0; size < stream.size(); ++size) {
    CHECK_REFUSED(scan_stream(ByteView(stream).first(size), as_bytes(text), kMiB), "unexpected end");
  }
  Bytes padded = stream;
  padded.push_back(0);
  const MemberPtr member = scan_stream(padded, as_bytes(text), kMiB);
  CHECK(member->padded);
  CHECK(member->entry.data.size == stream.size());
}

TEST_CASE("times are in UTC, and within what the format can hold") {
  CHECK(Time::from_epoch(1'704'164'646) == Time{(44 * 512) + (1 * 32) + 2, (3 * 2048) + (4 * 32) + 3});
  CHECK(Time::from_epoch(0) == Time{});
  CHECK(Time::from_epoch(~std::uint64_t{0}).date == (127 * 512) + (12 * 32) + 31);
}

}  // namespace
}  // namespace wheelfix::test
