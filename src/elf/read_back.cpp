#include "wheelfix/elf/read_back.hpp"

#include "elf/lief.hpp"
#include "wheelfix/elf/image.hpp"
#include "wheelfix/io/error.hpp"

namespace wheelfix::elf {
namespace {

bool lief_agrees(const Content& content, const ElfInfo& elf_info) {
  const auto reader = content.open();
  const auto binary = parse_with_lief(reader->read({0, content.size()}), Symbols::skip);
  if (!binary) return false;
  Linkage linkage{.no_default_lib = elf_info.linkage.no_default_lib, .stack = elf_info.linkage.stack};
  read_names(*binary, linkage);
  if (binary->has_interpreter()) linkage.interpreter = binary->interpreter();

  const Image image = read_image(*reader);
  std::size_t index = 0;
  for (const LIEF::ELF::Segment& theirs : binary->segments()) {
    if (index == image.segments.size()) return false;
    const Segment& ours = image.segments[index++];
    if (theirs.file_offset() != ours.offset || theirs.virtual_address() != ours.address ||
        theirs.virtual_size() != ours.memory_size)
      return false;
  }
  return linkage == elf_info.linkage && index == image.segments.size() &&
         binary->sections().size() == image.sections.size();
}

/// Returns true if the file is small and its headers are valid. LIEF allocates whatever size a header states.
bool is_safe_for_lief(const Content& content, const ElfInfo& elf_info) {
  if (content.size() > kLargestForLief || !elf_info.dynamic || !elf_info.faults.empty()) return false;
  const Image image = read_image(*content.open());
  const auto fits = [&](const auto& header) { return header.range().fits(image.size); };
  return image.sections.size() == image.header.shnum && std::ranges::all_of(image.sections, fits) &&
         std::ranges::all_of(image.segments, fits);
}

}  // namespace

void require_lief_agrees(const Content& original, const ElfInfo& original_info, const Content& edited,
                         const ElfInfo& edited_info) {
  if (edited.size() > 2 * kLargestForLief || !is_safe_for_lief(original, original_info)) return;
  if (!lief_agrees(edited, edited_info) && lief_agrees(original, original_info))
    throw internal_error("verification failed: LIEF parses the edited file differently from wheelfix");
}

ElfInfoPtr read_back(const Content& edited, const Linkage& expected, const Content& original,
                     const ElfInfo& original_info) {
  ElfInfoPtr elf_info = read_elf_info(edited);
  const auto is_orphaned = [&](const VersionNeed& need) {
    return contains(original_info.linkage.needed, need.file) && !contains(expected.needed, need.file);
  };
  if (!elf_info || elf_info->linkage != expected || elf_info->faults.size() > original_info.faults.size() ||
      elf_info->imports.size() != original_info.imports.size() ||
      elf_info->exports.size() != original_info.exports.size() ||
      std::ranges::any_of(elf_info->version_needs, is_orphaned)) {
    throw internal_error("verification failed: the edited file does not match the requested edit");
  }
  require_lief_agrees(original, original_info, edited, *elf_info);
  return elf_info;
}

}  // namespace wheelfix::elf
