#include "wheelfix/write/layout.hpp"

namespace wheelfix::write {
namespace {

constexpr std::uint64_t kLargeWhenPacked = 4 * kMiB;

/// An edit of ELF files, but for dropping a need, changes their first bytes and so moves all that follows in the wheel.
/// If it is limited to some files, many members may lie before the first of them.
bool is_worth_drafting(plan::Edits step) {
  if (!step.split_debug.empty()) return false;  // the debug files need their room before the draft gives up its own
  step.remove_needed.clear();
  return !step.changes_elf() || !step.only.empty();
}

}  // namespace

void put_in_order(std::vector<zip::Item>& items, const tree::Tree& wheel) {
  const auto rest = std::ranges::stable_partition(items, [&](const zip::Item& item) {
    const zip::MemberPtr member = zip::member_under(item.content);
    return member && member->entry.data.size >= kLargeWhenPacked && item.content.is_original() &&
           member->file->path() != wheel.path();
  });
  std::ranges::stable_sort(items.begin(), rest.begin(), std::greater{},
                           [](const zip::Item& item) { return item.content.size(); });
  const std::string dist_info = wheel.package().member("");
  std::ranges::stable_partition(items, [&](const zip::Item& item) { return !item.name.starts_with(dist_info); });
}

void draft_edit(zip::ArchiveDraft& draft, const zip::Archive& input, const plan::EditSteps& steps) {
  if (!std::ranges::all_of(steps, is_worth_drafting)) return;
  for (const zip::Entry& entry : input.entries) {
    const bool in_dist_info = entry.name.substr(0, entry.name.find('/')).ends_with(".dist-info");
    if (!in_dist_info) draft.expect(entry.name, entry.size, {input.file, entry.data});
  }
}

void draft_copy(zip::ArchiveDraft& draft, const tree::Listing& member, const plan::EditSteps& steps) {
  if (member.packed_size >= kLargeWhenPacked && std::ranges::none_of(steps, &plan::Edits::modify_vendor))
    draft.expect(member.name, member.size, member.compressed);
}

}  // namespace wheelfix::write
