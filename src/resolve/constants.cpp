#include "wheelfix/resolve/constants.hpp"

#include <set>

#include "wheelfix/elf/image.hpp"

namespace wheelfix::resolve {

Content string_constants_of(const Library& library) {
  const Content& content = library.file->content();
  const elf::Image image = elf::read_image(*content.open());
  const std::optional<std::size_t> index = image.section_index(".rodata");
  const Range range = index ? image.sections[*index].range() : Range{};
  const bool is_valid =
      range.size != 0 && range.offset <= content.size() && range.size <= content.size() - range.offset;
  return is_valid ? part_of(content, range) : content;
}

Strings absolute_paths_in(const Library& library) {
  constexpr std::size_t kLongestPath = 512;
  constexpr std::size_t kMostPaths = 1000;
  std::set<std::string> paths;
  std::string word;
  const auto scan = [&](ByteView piece) {
    for (const char letter : as_text(piece)) {
      if (letter >= ' ' && letter <= '~' && letter != ':') {
        if (word.size() < kLongestPath) word += letter;
        continue;
      }
      const bool is_whole = (letter == '\0' || letter == ':') && word.size() < kLongestPath;
      if (is_whole && word.starts_with('/') && !has(word, " ") && paths.size() < kMostPaths) paths.insert(word);
      word.clear();
    }
  };
  const Content constants = string_constants_of(library);
  constants.open()->stream({0, constants.size()}, scan);
  return {paths.begin(), paths.end()};
}

}  // namespace wheelfix::resolve
