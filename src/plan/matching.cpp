#include "wheelfix/plan/matching.hpp"

#include "wheelfix/gpu/device_code.hpp"

namespace wheelfix::plan {
namespace {

bool has_symbol(const tree::File& file, const std::string& symbol) {
  return file.elf_info()->exports.provides(symbol) ||
         std::ranges::count(file.elf_info()->imports, symbol, &elf::Import::name) != 0;
}

void require_needed_match(const Edits& step, std::string_view flag, const std::string& glob,
                          const MatchedNames& matched, Findings& findings) {
  const auto has_matching_entry = [&](const tree::FilePtr& file) {
    return std::ranges::any_of(file->elf_info()->linkage.needed, [&](const auto& name) { return matches(glob, name); });
  };
  if (std::ranges::any_of(matched.files, has_matching_entry)) return;
  if (const auto vendor = std::ranges::find_if(matched.spared, has_matching_entry); vendor != matched.spared.end()) {
    return unmatched(step, fmt::format("only the vendor file `{}` needs `{}`", (*vendor)->name(), glob),
                     "pass `--modify-vendor` to edit it, if its licence allows that", findings);
  }
  std::set<std::string> needed;
  for (const tree::FilePtr& file : matched.files)
    needed.insert(file->elf_info()->linkage.needed.begin(), file->elf_info()->linkage.needed.end());
  const Strings near = near_misses(replace_all(glob, "*", ""), {needed.begin(), needed.end()});
  unmatched(step, fmt::format("`{} {}` matches nothing", flag, glob),
            near.empty() ? "" : fmt::format("did you mean {}?", format_list(near)), findings);
}

Finding explain_unsupported(const gpu::Archs& gpus, const MatchedNames& matched) {
  const std::string names = format_list(gpu::names_of(gpus));
  std::set<gpu::Arch> present = matched.archs;
  Strings vendors;
  for (const tree::FilePtr& file : matched.spared) {
    const gpu::DeviceCode code = with_context(file->name(), [&] { return gpu::read_device_code(file->content()); });
    present.merge(code.archs());
    if (std::ranges::any_of(gpus, [&](const gpu::Arch& gpu) { return code.serves(gpu); }))
      vendors.push_back(file->name());
  }
  if (!vendors.empty()) {
    return warning(Rule::unmatched,
                   fmt::format("`--keep-arch`: only vendor files have code for {}: {}", names, format_list(vendors, 3)),
                   "pass `--modify-vendor` to edit them, if their licences allow that");
  }
  if (present.empty() && matched.served.empty())
    return warning(Rule::unmatched,
                   fmt::format("`--keep-arch`: there is no GPU code to prune, for {} or any other", names));
  const std::string others = join(gpu::names_of({present.begin(), present.end()}), ", ");
  return warning(Rule::unmatched,
                 fmt::format("`--keep-arch`: no device code serves {}{}", names,
                             others.empty() ? "" : "; there is code for " + others),
                 "`wheelfix show` lists the architectures of each file");
}

}  // namespace

void MatchedNames::add(const MatchedNames& more) {
  extend(names, more.names);
  extend(files, more.files);
  extend(spared, more.spared);
  extend(served, more.served);
  archs.insert(more.archs.begin(), more.archs.end());
}

Finding note_skipped_vendor_files(const MatchedNames& matched) {
  Strings names;
  std::uint64_t size = 0;
  for (const tree::FilePtr& file : matched.spared) {
    if (!contains(names, file->name())) size += file->size();
    add_once(names, file->name());
  }
  return warning(
             Rule::vendor,
             fmt::format("left vendor files unmodified: {}; they hold {}", format_list(names, 3), format_size(size)),
             "pass `--modify-vendor` to edit them, if their licences allow that")
      .about(names);
}

void unmatched(const Edits& step, const std::string& message, const Hints& hint, Findings& findings) {
  if (!step.missing_ok)
    throw refusal_error("{}", message).with_hint(hint.empty() ? "pass `--missing-ok` if that is expected" : hint);
  findings.push_back(warning(Rule::unmatched, message, hint));
}

void require_match(const Edits& step, std::string_view flag, const std::string& glob, const Strings& candidates,
                   Findings& findings) {
  if (std::ranges::any_of(candidates, [&](const auto& candidate) { return matches_member(glob, candidate); })) return;
  const Strings near = near_misses(replace_all(glob, "*", ""), candidates);
  unmatched(step, fmt::format("`{} {}` matches nothing", flag, glob),
            near.empty() ? "" : fmt::format("did you mean {}?", format_list(near)), findings);
}

void require_names_match(const Edits& step, const MatchedNames& matched, Findings& findings) {
  if (step.changes_elf() || !step.remove_files.empty() || !step.stub.empty()) {
    for (const std::string& glob : step.only) require_match(step, "--only", glob, matched.names, findings);
  }
  for (const std::string& symbol : step.clear_symbol_version) {
    if (std::ranges::none_of(matched.files, [&](const tree::FilePtr& file) { return has_symbol(*file, symbol); }))
      require_match(step, "--clear-symbol-version", symbol, {}, findings);
  }
  for (const std::string& glob : step.remove_needed)
    require_needed_match(step, "--remove-needed", glob, matched, findings);
  for (const auto& [glob, name] : step.replace_needed)
    require_needed_match(step, "--replace-needed", glob, matched, findings);
}

void require_served(const Edits& step, const MatchedNames& matched, Findings& findings) {
  gpu::Archs unsupported = step.keep_arch.gpus;
  std::erase_if(unsupported, [&](const gpu::Arch& gpu) { return contains(matched.served, gpu); });
  if (unsupported.empty()) return;
  const Finding why = explain_unsupported(unsupported, matched);
  const bool is_ptx_missing = std::ranges::count(unsupported, gpu::Code::ptx, &gpu::Arch::code) != 0;
  if (unsupported.size() == step.keep_arch.gpus.size() || is_ptx_missing) {
    unmatched(step, why.message, why.hints, findings);
  } else {
    findings.push_back(warning(Rule::unmatched, why.message));
  }
}

}  // namespace wheelfix::plan
