// Zip headers, the scan of each entry, and a wheel's metadata.
#include <deque>

#include "../unit/support/streams.hpp"
#include "target.hpp"
#include "wheelfix/io/limits.hpp"
#include "wheelfix/wheel/package.hpp"
#include "wheelfix/wheel/record.hpp"

void wheelfix::test::fuzz(ByteView input) {
  const zip::Archive archive = zip::read_archive(memory_file(input));
  std::vector<wheel::Recorded> sound;
  for (const zip::Entry& entry : archive.entries) {
    require(entry.data.fits(input.size()), "an entry is inside its archive");
    if (entry.size > kMiB) return;  // a large entry is expected to be slow
    Bytes seen;
    zip::MemberPtr member;
    const auto observe = [&](ByteView piece) { append(seen, piece); };
    if (!attempt([&] { member = zip::scan(archive.file, entry, 16 * kKiB, observe); })) continue;
    require(seen.size() == entry.size && zlib_crc(seen) == entry.crc, "a scanned entry matches the central directory");
    const Content content = zip::content_of(member);
    const Range back{seen.size() / 2, seen.size() - (seen.size() / 2)};
    require(as_text(content.open()->read(back)) == as_text(slice(seen, back)), "random access agrees with the scan");
    sound.push_back({entry.name, content});
  }
  const wheel::Package package = wheel::read_package(archive);
  wheel::verify_record(sound, package.member("RECORD"));
  std::ignore = package.foreign_kind();
}
