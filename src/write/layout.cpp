#include "wheelfix/write/layout.hpp"

namespace wheelfix::write {
namespace {

/// Compressed.
constexpr std::uint64_t kLarge = 4 * kMiB;

/// Any other edit of an ELF file changes its headers or its strings, and so moves all that follows in the wheel.
bool keeps_starts_of_libraries(plan::Edits step) {
  step.remove_needed.clear();
  return !step.changes_elf() || !step.only.empty();
}

}  // namespace

void put_in_order(std::vector<zip::Item>& items, const tree::Tree& wheel) {
  const auto rest = std::ranges::stable_partition(items, [&](const zip::Item& item) {
    const zip::MemberPtr member = zip::member_under(item.content);
    return member && member->entry.data.size >= kLarge && item.content.is_original() &&
           member->file->path() != wheel.path();
  });
  std::ranges::stable_sort(items.begin(), rest.begin(), std::greater{},
                           [](const zip::Item& item) { return item.content.size(); });
  const std::string dist_info = wheel.package().member("");
  std::ranges::stable_partition(items, [&](const zip::Item& item) { return !item.name.starts_with(dist_info); });
}

void draft_edit(zip::ArchiveDraft& draft, const zip::Archive& input, const plan::EditSteps& steps) {
  if (!std::ranges::all_of(steps, keeps_starts_of_libraries)) return;
  for (const zip::Entry& entry : input.entries) {
    const bool in_dist_info = entry.name.substr(0, entry.name.find('/')).ends_with(".dist-info");
    if (!in_dist_info) draft.expect(entry.name, entry.size, {input.file, entry.data});
  }
}

void draft_copy(zip::ArchiveDraft& draft, const tree::Listing& member, const plan::EditSteps& steps) {
  if (member.packed_size >= kLarge && std::ranges::none_of(steps, &plan::Edits::modify_vendor))
    draft.expect(member.name, member.size, member.compressed);
}

}  // namespace wheelfix::write
