#include "wheelfix/resolve/mentions.hpp"

#include <cstring>

namespace wheelfix::resolve {
namespace {

constexpr std::size_t kLongestName = 96;
constexpr std::size_t kMostNames = 1000;
constexpr std::string_view kLetters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-+";

}  // namespace

void MentionScanner::feed(ByteView piece) {
  window_ += as_text(piece);
  const std::string_view text = window_;
  for (std::size_t at = 0; names_.size() < kMostNames; ++at) {
    const void* hit = memmem(text.data() + at, text.size() - at, ".so", 3);
    if (hit == nullptr) break;
    at = static_cast<std::size_t>(static_cast<const char*>(hit) - text.data());
    const std::string_view before = text.substr(at - std::min(at, kLongestName), std::min(at, kLongestName));
    const std::string_view after = text.substr(at + 3, 24);
    const std::size_t start = before.find_last_not_of(kLetters);
    const std::size_t end = after.find_first_not_of("0123456789.");
    // A whole C string, and not a word of some message.
    if (start == std::string_view::npos || before[start] == ' ' || end == std::string_view::npos || after[end] != '\0')
      continue;
    const std::string name = std::string(before.substr(start + 1)) + ".so" + std::string(after.substr(0, end));
    if (name.starts_with("lib") && !name.ends_with('.')) names_.insert(name);
  }
  window_.erase(0, window_.size() - std::min(window_.size(), 2 * kLongestName));
}

}  // namespace wheelfix::resolve
