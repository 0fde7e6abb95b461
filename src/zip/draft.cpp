#include "wheelfix/zip/draft.hpp"

namespace wheelfix::zip {
namespace {

constexpr std::uint64_t kLocalHeaderSize = 30;
constexpr std::uint64_t kZip64FieldSize = 20;
/// From this size on, libzip fears that the deflated size may pass 32 bits.
constexpr std::uint64_t kLeastForZip64 = 4'293'656'964;

}  // namespace

void ArchiveDraft::expect(const std::string& name, std::uint64_t size, const FileRange& compressed) {
  offset_ += kLocalHeaderSize + name.size() + (size >= kLeastForZip64 ? kZip64FieldSize : 0);
  if (size == 0) return;  // it will be stored
  // A stored member passes through libzip, and so is written in any case.
  if (compressed.range.size != size) draft_.guess(offset_, compressed);
  offset_ += compressed.range.size;
}

}  // namespace wheelfix::zip
