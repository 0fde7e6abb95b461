#include "wheelfix/resolve/library.hpp"

#include <filesystem>

namespace wheelfix::resolve {

LibraryPtr open_library(const std::string& path) {
  const FilePtr file = File::open(path);
  Member member{{.name = path, .mode = S_IFREG | 0755, .content = content_of(file)}};
  member.facts = within(path, [&] { return elf::read_facts(member.item.content); });
  return std::make_shared<Library>(Library{Origin::host, std::filesystem::absolute(path), std::move(member)});
}

}  // namespace wheelfix::resolve
