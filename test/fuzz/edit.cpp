// The patcher and strip. The input is an ELF file, in whose identification the padding chooses three steps.
#include "wheelfix/elf/edit.hpp"
#include "target.hpp"
#include "wheelfix/elf/strip.hpp"
#include "wheelfix/io/limits.hpp"

namespace wheelfix::test {
namespace {

elf::Changes changes_for(const elf::ElfInfo& elf_info, unsigned choice) {
  const auto chosen = [choice](unsigned bit) { return (choice >> bit & 1U) != 0; };
  elf::Changes changes{elf_info.linkage};
  elf::Linkage& linkage = changes.linkage;
  if (chosen(0)) linkage.runpath = linkage.search_path() + ":$ORIGIN/../lib";
  if (chosen(1)) linkage.needed.insert(linkage.needed.end(), 12, "libadded.so");
  if (chosen(2) && !linkage.needed.empty()) std::erase(linkage.needed, std::string(linkage.needed.front()));
  if (chosen(3) && !linkage.needed.empty()) {
    const std::string old = linkage.needed.front();
    changes.renamed[old] = old + ".renamed";
    std::ranges::replace(linkage.needed, old, changes.renamed[old]);
  }
  if (chosen(4)) linkage.stack = linkage.stack == elf::Stack::plain ? elf::Stack::executable : elf::Stack::plain;
  if (chosen(5) && linkage.interpreter) linkage.interpreter = chosen(0) ? *linkage.interpreter + "/longer" : "/l";
  if (chosen(6) && !elf_info.imports.empty()) changes.unversioned = {elf_info.imports.back().name};
  if (chosen(7)) changes.page_size = 64 * kKiB;
  return changes;
}

}  // namespace

void fuzz(ByteView input) {
  elf::Edited file{content_of(Bytes(input.begin(), input.end())), nullptr};
  file.elf_info = elf::read_elf_info(file.content);
  if (!file.elf_info) return;
  for (const unsigned choice : slice(input, {EI_PAD, 3})) {
    file = choice == 0 ? elf::strip(file.content, file.elf_info)
                       : elf::edit(file.content, file.elf_info, changes_for(*file.elf_info, choice));
    const std::uint64_t size = file.content.size();
    require(size <= limits::kUnpacked.most + kGiB, "an edit keeps a file within the limit on size");
    if (size > kMiB) return;
    require(attempt([&] { file.content.open()->read({0, size}); }), "all of an edited file can be read");
  }
}

}  // namespace wheelfix::test
