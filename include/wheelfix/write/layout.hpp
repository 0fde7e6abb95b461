// The order of a wheel's members, and the guesses at it that let writing start before the plan is made.
#pragma once

#include "wheelfix/plan/edit_options.hpp"
#include "wheelfix/tree/tree.hpp"
#include "wheelfix/zip/draft.hpp"
#include "wheelfix/zip/item.hpp"

namespace wheelfix::write {

/// First come the large members that are copied whole from other wheels, the largest first, since their places then
/// depend on nothing that is yet to be read or compressed. The dist-info comes last. The rest keep their order.
void put_in_order(std::vector<zip::Item>& items, const tree::Tree& wheel);

/// Guesses that an edit's result starts as its input does, unless the steps are likely to change a library's start.
void draft_edit(zip::ArchiveDraft& draft, const zip::Archive& input, const plan::EditSteps& steps);
/// Guesses that this member of another wheel is the next to be bundled, unless the steps will change it.
void draft_copy(zip::ArchiveDraft& draft, const tree::Listing& member, const plan::EditSteps& steps);

}  // namespace wheelfix::write
