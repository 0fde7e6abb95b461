#include "wheelfix/elf/read_back.hpp"

#include "elf/lief.hpp"
#include "wheelfix/elf/image.hpp"
#include "wheelfix/io/error.hpp"

namespace wheelfix::elf {
namespace {

bool lief_agrees(const Content& content, const Facts& facts) {
  const auto reader = content.open();
  const auto binary = parse_with_lief(reader->read({0, content.size()}), Symbols::skip);
  if (!binary) return false;
  Linkage linkage{.no_default_lib = facts.linkage.no_default_lib, .stack = facts.linkage.stack};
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
  return linkage == facts.linkage && index == image.segments.size() &&
         binary->sections().size() == image.sections.size();
}

/// LIEF makes room for whatever a header claims, so it is shown only files whose claims are true.
bool suits_lief(const Content& content, const Facts& facts) {
  if (content.size() > kLargestForLief || !facts.dynamic || !facts.faults.empty()) return false;
  const Image image = read_image(*content.open());
  const auto fits = [&](const auto& it) { return it.range().fits(image.size); };
  return image.sections.size() == image.header.shnum && std::ranges::all_of(image.sections, fits) &&
         std::ranges::all_of(image.segments, fits);
}

}  // namespace

void require_lief_agrees(const Content& original, const Facts& original_facts, const Content& edited,
                         const Facts& edited_facts) {
  if (edited.size() > 2 * kLargestForLief || !suits_lief(original, original_facts)) return;
  if (!lief_agrees(edited, edited_facts) && lief_agrees(original, original_facts))
    throw internal_fault("LIEF did not read the edited file back as it was meant to be");
}

FactsPtr read_back(const Content& edited, const Linkage& meant, const Content& original, const Facts& original_facts) {
  FactsPtr facts = read_facts(edited);
  const auto is_orphaned = [&](const VersionNeed& need) {
    return contains(original_facts.linkage.needed, need.file) && !contains(meant.needed, need.file);
  };
  if (!facts || facts->linkage != meant || facts->faults.size() > original_facts.faults.size() ||
      facts->imports.size() != original_facts.imports.size() ||
      facts->exports.size() != original_facts.exports.size() ||
      std::ranges::any_of(facts->version_needs, is_orphaned)) {
    throw internal_fault("the edited file did not read back as it was meant to");
  }
  require_lief_agrees(original, original_facts, edited, *facts);
  return facts;
}

}  // namespace wheelfix::elf
