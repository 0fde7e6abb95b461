#include "wheelfix/zip/archive.hpp"

#include <algorithm>
#include <ctime>
#include <map>

#include "wheelfix/io/error.hpp"
#include "wheelfix/io/limits.hpp"
#include "zip/errors.hpp"

namespace wheelfix::zip {
namespace {

constexpr std::uint64_t kLocalMagic = 0x04034B50;
constexpr std::uint64_t kCentralMagic = 0x02014B50;
constexpr std::uint64_t kEnd64Magic = 0x06064B50;
constexpr std::uint64_t kLocatorMagic = 0x07064B50;
constexpr std::uint64_t kDescriptorMagic = 0x08074B50;
constexpr std::uint64_t kEndSize = 22;
constexpr std::uint64_t kEnd64Size = 56;
constexpr std::uint64_t kLocatorSize = 20;
constexpr std::uint64_t kSeeZip64 = 0xFFFFFFFF;
constexpr unsigned kEncrypted = 1;
constexpr unsigned kPatchedOrStronglyEncrypted = 0x60;
constexpr unsigned kNewestVersion = 63;
constexpr unsigned kHasDescriptor = 1U << 3U;
constexpr unsigned kUtf8 = 1U << 11U;

std::uint16_t u16(ByteView bytes, std::uint64_t at) { return static_cast<std::uint16_t>(load(bytes, at, 2)); }
std::uint32_t u32(ByteView bytes, std::uint64_t at) { return static_cast<std::uint32_t>(load(bytes, at, 4)); }

struct CentralDirectory {
  Range range;
  std::uint64_t count = 0;
  std::uint64_t shift = 0;  ///< the size of any data prepended to the archive, which its offsets omit
};

Error not_a_zip(const OpenFile& file) {
  const std::string start(as_text(file.read({0, std::min<std::uint64_t>(file.size(), 262)})));
  if (start.empty()) return input_error("the file is empty");
  if (start.starts_with("\x1F\x8B") ||
      start.starts_with("\xFD"
                        "7zXZ") ||
      start.starts_with("BZh") || start.ends_with("ustar")) {
    return input_error("the file is a source archive, not a wheel").with_hint("build a wheel from it with `pip wheel`");
  }
  if (start.starts_with("PK")) return input_error("truncated zip archive: central directory not found");
  return input_error("not a zip archive: the file starts with `{}`", start.substr(0, 20));
}

void read_end64(Archive& archive, std::uint64_t locator_at, CentralDirectory& directory, std::uint64_t& directory_end) {
  const OpenFile& file = *archive.file;
  const std::uint64_t stated_offset = load(file.read({locator_at, kLocatorSize}), 8, 8);
  const auto is_record = [&](std::uint64_t at) {
    return Range{at, kEnd64Size}.fits(locator_at) && u32(file.read({at, 4}), 0) == kEnd64Magic;
  };
  directory_end = is_record(stated_offset) ? stated_offset : locator_at - kEnd64Size;
  if (!is_record(directory_end)) throw input_error("corrupt zip archive: ZIP64 end record not found");
  const Bytes record = file.read({directory_end, kEnd64Size});
  if (directory_end != stated_offset || stated_offset + kEnd64Size != locator_at ||
      load(record, 4, 8) != kEnd64Size - 12) {
    archive.flaws.push_back({"a malformed ZIP64 end record"});
  }
  directory = {{load(record, 48, 8), load(record, 40, 8)}, load(record, 32, 8)};
}

CentralDirectory find_directory(Archive& archive) {
  const OpenFile& file = *archive.file;
  const std::uint64_t tail_at = file.size() - std::min(file.size(), 0xFFFF + kEndSize);
  const Bytes tail = file.read({tail_at, file.size() - tail_at});
  const std::size_t at =
      tail.size() < kEndSize ? std::string::npos : as_text(tail).rfind("PK\5\6", tail.size() - kEndSize);
  if (at == std::string::npos) throw not_a_zip(file);
  const ByteView end = ByteView(tail).subspan(at);
  if (u16(end, 4) != 0 && u16(end, 4) != 0xFFFF)
    throw input_error("multi-part zip archives are not supported").with_hint("repack the wheel as a single zip file");
  if (end.size() != kEndSize + u16(end, 20)) archive.flaws.push_back({"stray bytes after the end of the archive"});
  const auto binary = [](std::uint8_t byte) { return byte >= 1 && byte <= 8; };
  if (u16(end, 20) != 0 && std::ranges::any_of(end.subspan(kEndSize), binary)) {
    archive.flaws.push_back({"an archive comment with control characters"});
  }
  if (u16(end, 8) != u16(end, 10)) archive.flaws.push_back({"a wrong count of entries"});

  CentralDirectory directory{{u32(end, 16), u32(end, 12)}, u16(end, 10)};
  std::uint64_t directory_end = tail_at + at;
  if (directory_end >= kLocatorSize && u32(file.read({directory_end - kLocatorSize, 4}), 0) == kLocatorMagic) {
    read_end64(archive, directory_end - kLocatorSize, directory, directory_end);
  }
  limits::kMembers.enforce(directory.count);
  limits::kDirectory.enforce(directory.range.size);
  if (!directory.range.fits(directory_end))
    throw input_error("corrupt zip archive: the central directory is outside the file");
  if (directory.range.end() != directory_end) {
    archive.flaws.push_back({"stray bytes before the archive or its end record"});
    if (u32(file.read({directory.range.offset, 4}), 0) != kCentralMagic) {
      directory.shift = directory_end - directory.range.end();
      directory.range.offset += directory.shift;
    }
  }
  return directory;
}

/// Checks a header's extra fields, and returns the ZIP64 field, which is empty if there is none.
ByteView zip64_field(ByteView extra, const Entry& entry, std::vector<Flaw>& flaws) {
  std::map<unsigned, ByteView> fields;
  bool repeated = false;
  while (extra.size() >= 4 && u16(extra, 2) <= extra.size() - 4) {
    const ByteView field = extra.subspan(4, u16(extra, 2));
    repeated = !fields.emplace(u16(extra, 0), field).second || repeated;
    extra = extra.subspan(4 + field.size());
  }
  if (repeated) flaws.push_back({"a repeated extra field", entry.name});
  if (!extra.empty()) flaws.push_back({"a malformed extra field", entry.name});
  return fields[1];
}

/// Reads the central directory record at the start of `rest`, and advances `rest` past it.
Entry read_central(ByteView& rest, std::vector<Flaw>& flaws) {
  if (u32(rest, 0) != kCentralMagic) throw input_error("corrupt zip archive: invalid central directory entry");
  const Range name{46, u16(rest, 28)};
  const Range extra{name.end(), u16(rest, 30)};
  const Range comment{extra.end(), u16(rest, 32)};
  Entry entry{.name = std::string(as_text(slice(rest, name))),
              .method = u16(rest, 10),
              .flags = u16(rest, 8),
              .time = {u16(rest, 14), u16(rest, 12)},
              .crc = u32(rest, 16),
              .mode = u32(rest, 38) >> 16U,
              .size = u32(rest, 24),
              .header_offset = u32(rest, 42),
              .data = {0, u32(rest, 20)}};
  const ByteView zip64 = zip64_field(slice(rest, extra), entry, flaws);
  std::uint64_t at = 0;
  for (std::uint64_t* value : {&entry.size, &entry.data.size, &entry.header_offset}) {
    if (*value == kSeeZip64) *value = load(zip64, std::exchange(at, at + 8), 8);
  }
  if ((entry.flags & kEncrypted) != 0)
    throw input_error("cannot read `{}`: the file is encrypted", entry.name)
        .with_hint("repack the wheel without a password");
  if ((entry.flags & kPatchedOrStronglyEncrypted) != 0 || (u16(rest, 6) & 0xFFU) > kNewestVersion)
    flaws.push_back({"a flag or a version that pip does not support", entry.name});
  if (!slice(rest, comment).empty()) flaws.push_back({"a comment on an entry", entry.name});
  if (entry.method != kStored && entry.method != kDeflated)
    flaws.push_back({"a method other than deflate", entry.name});
  if ((entry.flags & kUtf8) == 0 && std::ranges::any_of(entry.name, [](char c) { return (c & 0x80) != 0; })) {
    flaws.push_back({"a name that is not ASCII and not marked as UTF-8", entry.name});
  }
  rest = rest.subspan(comment.end());
  return entry;
}

bool local_sizes_agree(ByteView header, ByteView zip64, const Entry& entry) {
  std::uint64_t compressed = u32(header, 18);
  std::uint64_t size = u32(header, 22);
  if (zip64.size() == 8 && entry.method == kStored) compressed = size = load(zip64, 0, 8);
  if (zip64.size() == 8 && entry.method != kStored) return false;
  if (zip64.size() >= 16) compressed = load(zip64, 8, 8);
  if (zip64.size() >= 16 && size == kSeeZip64) size = load(zip64, 0, 8);
  return compressed == entry.data.size && size == entry.size && u32(header, 14) == entry.crc;
}

/// Reads the entry's local header, and sets the offset of its data. Returns the offset at which the member ends,
/// including any data descriptor.
std::uint64_t read_local(Archive& archive, Entry& entry) {
  const OpenFile& file = *archive.file;
  const Bytes header = file.read({entry.header_offset, 30});
  if (u32(header, 0) != kLocalMagic) throw input_error("corrupt zip entry: local header not found");
  const std::size_t name_size = u16(header, 26);
  const Bytes rest = file.read({entry.header_offset + header.size(), name_size + u16(header, 28)});
  if (as_text(rest).substr(0, name_size) != entry.name || u16(header, 8) != entry.method) {
    throw input_error("corrupt zip entry: name or compression method does not match the central directory")
        .with_note("such a mismatch can mean that entries overlap");
  }
  entry.data.offset = entry.header_offset + header.size() + rest.size();
  if (!entry.data.fits(file.size()))
    throw input_error("corrupt zip entry: the data extends past the end of the archive");
  const ByteView zip64 = zip64_field(ByteView(rest).subspan(name_size), entry, archive.flaws);
  if (((u16(header, 6) | entry.flags) & kHasDescriptor) == 0) {
    if (!local_sizes_agree(header, zip64, entry)) {
      archive.flaws.push_back({"a header that disagrees with the directory", entry.name});
    }
    return entry.data.end();
  }
  archive.flaws.push_back({"a data descriptor", entry.name});
  const bool has_magic = u32(file.read({entry.data.end(), 4}), 0) == kDescriptorMagic;
  return entry.data.end() + (has_magic ? 4 : 0) + (zip64.empty() ? 12 : 20);
}

/// Reads every local header. Throws if members overlap each other or the central directory, and records gaps as flaws.
void read_locals(Archive& archive, std::uint64_t directory_offset) {
  std::vector<Entry*> order;
  order.reserve(archive.entries.size());
  for (Entry& entry : archive.entries) order.push_back(&entry);
  std::ranges::stable_sort(order, {}, &Entry::header_offset);
  std::uint64_t data_end = 0;
  std::uint64_t record_end = 0;
  for (Entry* entry : order) {
    if (entry->header_offset < data_end)
      throw input_error("corrupt zip archive: `{}` overlaps another entry", entry->name);
    if (entry->header_offset != record_end) archive.flaws.push_back({"stray bytes before a member", entry->name});
    record_end = with_context(entry->name, [&] { return read_local(archive, *entry); });
    data_end = entry->data.end();
  }
  if (data_end > directory_offset)
    throw input_error("corrupt zip archive: the last entry overlaps the central directory");
  if (record_end != directory_offset) archive.flaws.push_back({"stray bytes before the zip directory"});
}

}  // namespace

Time Time::from_epoch(std::uint64_t seconds) {
  const auto moment = static_cast<std::time_t>(std::clamp<std::uint64_t>(seconds, 315'532'800, 4'354'819'198));
  std::tm utc{};
  gmtime_r(&moment, &utc);
  return {static_cast<std::uint16_t>((utc.tm_year - 80) << 9 | (utc.tm_mon + 1) << 5 | utc.tm_mday),
          static_cast<std::uint16_t>(utc.tm_hour << 11 | utc.tm_min << 5 | (utc.tm_sec / 2))};
}

Archive read_archive(const OpenFilePtr& file) try {
  Archive archive{file, {}, {}};
  const CentralDirectory directory = find_directory(archive);
  const Bytes records = file->read(directory.range);
  std::uint64_t unpacked = 0;
  archive.entries.reserve(std::min<std::uint64_t>(directory.count, records.size() / 46));
  for (ByteView rest = records; !rest.empty();) {
    Entry& entry = archive.entries.emplace_back(read_central(rest, archive.flaws));
    entry.index = archive.entries.size() - 1;
    entry.header_offset += directory.shift;
    limits::kMembers.enforce(archive.entries.size());
    limits::kUnpacked.enforce(entry.size);
    limits::kUnpacked.enforce(unpacked += entry.size);
  }
  if (archive.entries.size() != directory.count) archive.flaws.push_back({"a wrong count of entries"});
  read_locals(archive, directory.range.offset);
  return archive;
} catch (const Error& error) {
  throw with_corruption_hints(error);
}

}  // namespace wheelfix::zip
