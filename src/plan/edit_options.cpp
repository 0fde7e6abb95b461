#include "wheelfix/plan/edit_options.hpp"

namespace wheelfix::plan {
namespace {

/// Returns an empty set of edits, with the same file selection and overrides as `edits`.
Edits scope_of(const Edits& edits) {
  Edits scope;
  scope.only = edits.only;
  scope.keep = edits.keep;
  scope.protected_files = edits.protected_files;
  scope.page_size = edits.page_size;
  scope.force = edits.force;
  scope.missing_ok = edits.missing_ok;
  scope.modify_vendor = edits.modify_vendor;
  return scope;
}

}  // namespace

bool Edits::changes_linkage() const {
  return changes_path() || !remove_needed.empty() || !add_needed.empty() || !replace_needed.empty() || soname ||
         interpreter || no_default_lib || set_execstack || clear_execstack || !clear_symbol_version.empty() ||
         !rename_symbols.empty() || os_abi || add_debug_tag;
}

bool Edits::selects(const std::string& member) const {
  if (protected_files && protected_files->contains(member)) return false;
  if (std::ranges::any_of(keep, [&](const auto& glob) { return matches_path(glob, member); })) return false;
  return only.empty() || std::ranges::any_of(only, [&](const auto& glob) { return matches_member(glob, member); });
}

Edits Edits::for_every_library() const {
  Edits edits = only_device_code();
  edits.strip = strip;
  edits.split_debug = split_debug;
  edits.clear_execstack = clear_execstack;
  return edits;
}

Edits Edits::for_pure_wheel() const {
  Edits edits = only_removals();
  edits.package = package;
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

Edits Edits::only_stubs() const {
  Edits edits = scope_of(*this);
  edits.stub = stub;
  edits.optional = optional;
  return edits;
}

Edits Edits::only_removals() const {
  Edits edits = scope_of(*this);
  edits.remove_files = remove_files;
  return edits;
}

Edits Edits::only_device_code() const {
  Edits edits = scope_of(*this);
  edits.keep_arch = keep_arch;
  edits.recompress = recompress;
  edits.zstd_level = zstd_level;
  edits.driver = driver;
  return edits;
}

Edits Edits::only_stripping() const {
  Edits edits = scope_of(*this);
  edits.strip = true;
  edits.split_debug = split_debug;
  return edits;
}

bool is_on_for(const EditSteps& steps, bool Edits::* flag, const std::string& member) {
  return std::ranges::any_of(steps, [&](const Edits& step) { return step.*flag && step.selects(member); });
}

}  // namespace wheelfix::plan
