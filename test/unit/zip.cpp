// Zip framing, and the scan of a member.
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

/// The members must be readable for all that.
Strings flaws_of(const std::string& bytes) {
  const Archive archive = parsed(bytes);
  for (const Entry& entry : archive.entries) CHECK(read_member(archive, entry) == "abc");
  Strings flaws;
  for (const Flaw& flaw : archive.flaws) flaws.push_back(flaw.what);
  return flaws;
}

TEST_CASE("a sound archive has its entries in order, and no flaws") {
  const Archive archive = parsed(archive_of({{"b", "first"}, {"a/", ""}}));
  REQUIRE(archive.entries.size() == 2);
  CHECK(archive.flaws.empty());
  CHECK(archive.entries[0].data == Range{31, 5});
  CHECK(archive.entries[0].mode == 0100755);
  CHECK(archive.entries[1].is_directory());
  CHECK(read_member(archive, archive.entries[0]) == "first");
}

TEST_CASE("what PyPI or uv would refuse is a flaw, and can be read") {
  const std::string sound = archive_of({{}});
  CHECK(flaws_of(sound + "x") == Strings{"stray bytes after the end of the archive"});
  CHECK(contains(flaws_of("#!/bin/sh\n" + sound), "stray bytes before the archive or its end record"));
  CHECK(flaws_of(archive_of({{}, {.name = "b", .before = "x"}})) == Strings{"stray bytes before a member"});
  CHECK(flaws_of(archive_of({{.after = "x"}})) == Strings{"stray bytes before the zip directory"});
  CHECK(flaws_of(archive_of({{.after = "PK\7\10" + packed(4, {0, 3, 3}), .flags = 8}})) ==
        Strings{"a data descriptor"});
  CHECK(flaws_of(archive_of({{.extra = packed(2, {7, 9})}})) == Strings{"a malformed extra field"});
  CHECK(flaws_of(archive_of({{.name = "\xC3\xA9"}})) == Strings{"a name that is not ASCII and not marked as UTF-8"});
  CHECK(flaws_of(archive_of({{.name = "\xC3\xA9", .flags = 0x800}})).empty());
  CHECK(flaws_of(spoiled(sound, "PK\3\4", 22, "\4")) == Strings{"a header that disagrees with the directory"});
  CHECK(flaws_of(spoiled(sound, "PK\5\6", 8, packed(2, {2, 2}))) == Strings{"a wrong count of entries"});
}

TEST_CASE("a field repeated many times is one flaw, and one copy of the name") {
  CHECK(flaws_of(archive_of({{.extra = repeated(packed(2, {7, 0}), 3)}})) == Strings{"a repeated extra field"});
}

TEST_CASE("ZIP64 fields and end records are followed") {
  const auto with_size = [](std::uint64_t size) {
    const std::string archive = archive_of({{.extra = packed(2, {1, 16}) + packed(8, {size, 3})}});
    return spoiled(archive, "PK\1\2", 20, repeated("\xFF", 8));
  };
  CHECK(flaws_of(with_size(3)).empty());
  CHECK_REFUSED(parsed(with_size(std::uint64_t{1} << 50U)), "over the limit");

  const std::string front = with_size(3).substr(0, with_size(3).size() - 22);
  const auto with_count = [&](std::uint64_t count) {
    const std::uint64_t directory = front.find("PK\1\2");
    return front + "PK\6\6" + packed(8, {44}) + packed(4, {0x2D002D, 0, 0}) +
           packed(8, {count, count, front.size() - directory, directory}) + "PK\6\7" +
           packed(4, {0, front.size(), 0, 1}) + "PK\5\6" + packed(4, {0}) + repeated("\xFF", 12) + packed(2, {0});
  };
  CHECK(flaws_of(with_count(1)).empty());
  CHECK_REFUSED(parsed(with_count(std::uint64_t{1} << 40U)), "over the limit");
}

TEST_CASE("damaged framing is refused, with its cause") {
  const std::string sound = archive_of({{}, {}});
  CHECK_REFUSED(parsed(""), "empty");
  CHECK_REFUSED(parsed("\x1F\x8B\x08"), "source archive");
  CHECK_REFUSED(parsed("<html>"), "not a zip archive");
  for (std::size_t size = 2; size < sound.size(); ++size) CHECK_REFUSED(parsed(sound.substr(0, size)), "cut short");
  CHECK_REFUSED(parsed(spoiled(sound, "PK\1\2", 42, packed(4, {0}))), "overlaps another member");
  CHECK_REFUSED(parsed(spoiled(sound, "PK\1\2", 20, "\4")), "overlaps the zip directory");
  CHECK_REFUSED(parsed(spoiled(sound, "PK\1\2", 22, "\1")), "past the end");
  CHECK_REFUSED(parsed(spoiled(sound, "PK\3\4", 30, "b")), "disagree on its name");
  CHECK_REFUSED(parsed(spoiled(sound, "PK\5\6", 18, "\1")), "outside the file");
  CHECK_REFUSED(parsed(archive_of({{.flags = 1}})), "encrypted");
}

TEST_CASE("an archive is a wheel if it has one dist-info and only safe names") {
  const auto package_with = [](const std::string& name) {
    return wheel::read_package(
        parsed(archive_of({{"a.dist-info/METADATA", "Name: A_b"}, {"a.dist-info/WHEEL"}, {name}})));
  };
  CHECK(package_with("a/b.dist-info/METADATA").name() == "a-b");
  CHECK_REFUSED(package_with("b.dist-info/METADATA"), "several");
  CHECK_REFUSED(package_with("../a"), "unsafe");
  CHECK_REFUSED(wheel::read_package(parsed(archive_of({{"a-1.0/PKG-INFO"}}))), "source archive");
  CHECK_REFUSED(wheel::read_package(parsed(archive_of({{"a.dist-info/METADATA"}}))), "`a.dist-info/WHEEL` is missing");
}

TEST_CASE("a scan holds a member to what the directory claims") {
  const std::string text = repeated("some text, ", 30);
  const Bytes stream = zlib_deflate(as_bytes(text), Blocks::dynamic, 100);
  CHECK_FALSE(scan_stream(stream, as_bytes(text), kMiB)->padded);
  CHECK_REFUSED(scan_stream(stream, as_bytes(text.substr(1)), kMiB), "larger than the 329 bytes");
  CHECK_REFUSED(scan_stream(stream, as_bytes(text + "x"), kMiB), "not the 331");
  CHECK_REFUSED(scan_stream(stream, as_bytes(text.substr(1) + "x"), kMiB), "CRC is wrong");
  for (std::size_t size = 0; size < stream.size(); ++size) {
    CHECK_REFUSED(scan_stream(ByteView(stream).first(size), as_bytes(text), kMiB), "ends too early");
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
