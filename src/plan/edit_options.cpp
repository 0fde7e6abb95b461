#include "wheelfix/plan/edit_options.hpp"

namespace wheelfix::plan {

bool Edits::changes_linkage() const {
  return changes_path() || !remove_needed.empty() || !add_needed.empty() || !replace_needed.empty() || soname ||
         interpreter || no_default_lib || set_execstack || clear_execstack || !clear_symbol_version.empty() ||
         !rename_symbols.empty() || os_abi || add_debug_tag;
}

bool Edits::selects(const std::string& member) const {
  return only.empty() || std::ranges::any_of(only, [&](const auto& glob) { return matches_member(glob, member); });
}

Edits Edits::for_every_library() const {
  Edits edits;
  edits.only = only;
  edits.strip = strip;
  edits.split_debug = split_debug;
  edits.keep_arch = keep_arch;
  edits.recompress = recompress;
  edits.zstd_level = zstd_level;
  edits.driver = driver;
  edits.force = force;
  edits.clear_execstack = clear_execstack;
  edits.page_size = page_size;
  edits.modify_vendor = modify_vendor;
  return edits;
}

Edits Edits::for_pure_wheel() const {
  Edits edits;
  edits.only = only;
  edits.remove_files = remove_files;
  edits.add_requires = add_requires;
  edits.remove_requires = remove_requires;
  edits.local_version = local_version;
  edits.force = force;
  edits.missing_ok = true;
  return edits;
}

Edits Edits::without_slimming() const {
  Edits edits = *this;
  edits.strip = false;
  edits.split_debug.clear();
  edits.keep_arch = {};
  edits.recompress = false;
  return edits;
}

bool is_on_for(const EditSteps& steps, bool Edits::* flag, const std::string& member) {
  return std::ranges::any_of(steps, [&](const Edits& step) { return step.*flag && step.selects(member); });
}

}  // namespace wheelfix::plan
