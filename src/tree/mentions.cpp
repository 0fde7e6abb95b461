#include "wheelfix/tree/mentions.hpp"

namespace wheelfix::tree {
namespace {

constexpr std::size_t kMaxNameLength = 96;
constexpr std::size_t kOverlap = 2 * kMaxNameLength;
constexpr std::size_t kMaxNames = 1000;
constexpr std::size_t kStride = 128;
constexpr std::string_view kLetters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-+";

/// Returns true if ".so" starts in the next `kStride` bytes. The loop is branch-free so that compilers vectorise it: it
/// processes gigabytes, and `memmem` is several times slower.
bool stride_has_suffix(const char* bytes) {
  unsigned char found = 0;
  for (std::size_t i = 0; i < kStride; ++i)
    found |= static_cast<unsigned char>(((bytes[i] ^ '.') | (bytes[i + 1] ^ 's') | (bytes[i + 2] ^ 'o')) == 0);
  return found != 0;
}

std::size_t find_suffix(std::string_view text, std::size_t from) {
  while (from + kStride + 2 <= text.size() && !stride_has_suffix(text.data() + from)) from += kStride;
  return text.find(".so", from);
}

/// Returns the library name that contains the ".so" at offset `at`, or "".
std::string name_at(std::string_view text, std::size_t at, MentionScanner::Names wanted) {
  const std::string_view before = text.substr(at - std::min(at, kMaxNameLength), std::min(at, kMaxNameLength));
  const std::string_view after = text.substr(at + 3, 24);
  const std::size_t start = before.find_last_not_of(kLetters);
  const std::size_t end = after.find_first_not_of("0123456789.");
  if (start == std::string_view::npos || end == std::string_view::npos) return "";
  std::string name = std::string(before.substr(start + 1)) + ".so" + std::string(after.substr(0, end));
  if (wanted == MentionScanner::Names::whole) {
    const bool is_whole = before[start] != ' ' && after[end] == '\0' && name.starts_with("lib") && !name.ends_with('.');
    return is_whole ? name : "";
  }
  while (name.ends_with('.')) name.pop_back();
  return name.starts_with('.') || contains(kLetters, after[end]) ? "" : name;
}

}  // namespace

Strings MentionScanner::names_in(const std::string& name, const Content& content, bool is_elf) {
  if (!is_elf && !name.ends_with(".py")) return {};
  MentionScanner scanner(is_elf ? Names::whole : Names::partial);
  content.open()->stream({0, content.size()}, [&](ByteView piece) { scanner.feed(piece); });
  return scanner.names();
}

void MentionScanner::feed(ByteView chunk) {
  const std::string_view text = as_text(chunk);
  const std::uint64_t tail_offset = bytes_fed_ - tail_.size();
  tail_ += text.substr(0, kOverlap);
  scan(tail_, tail_offset);
  if (text.size() > kOverlap) {
    scan(text, bytes_fed_);
    tail_ = text.substr(text.size() - kOverlap);
  }
  tail_.erase(0, tail_.size() - std::min(tail_.size(), kOverlap));
  bytes_fed_ += text.size();
}

Strings MentionScanner::names() const {
  Strings names;
  for (const auto& [name, offsets] : offsets_) names.insert(names.end(), offsets.size(), name);
  return names;
}

void MentionScanner::scan(std::string_view text, std::uint64_t offset) {
  for (std::size_t at = find_suffix(text, 0); at != std::string_view::npos && offsets_.size() < kMaxNames;
       at = find_suffix(text, at + 1)) {
    const std::string name = name_at(text, at, wanted_);
    if (!name.empty() && offsets_[name].size() < 2) offsets_[name].insert(offset + at);
  }
}

}  // namespace wheelfix::tree
