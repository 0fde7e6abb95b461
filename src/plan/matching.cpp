#include "wheelfix/plan/matching.hpp"

#include "wheelfix/gpu/device_code.hpp"

namespace wheelfix::plan {
namespace {

constexpr const char* kModifyVendorHint = "to edit vendor files too, pass `--modify-vendor` if their licences allow it";

bool has_symbol(const tree::File& file, const std::string& symbol) {
  return file.elf_info()->exports.provides(symbol) ||
         std::ranges::count(file.elf_info()->imports, symbol, &elf::Import::name) != 0;
}

Finding no_match(std::string_view flag, const std::string& glob, const Strings& candidates) {
  const Strings near = near_misses(replace_all(glob, "*", ""), candidates);
  return warning(Rule::unmatched, fmt::format("`{} {}` matches nothing", flag, glob),
                 near.empty() ? "check the spelling; `wheelfix show` lists the libraries"
                              : fmt::format("did you mean {}?", format_list(near)));
}

void require_needed_match(const Edits& step, std::string_view flag, const std::string& glob,
                          const MatchedNames& matched, Findings& findings) {
  const auto has_matching_entry = [&](const tree::FilePtr& file) {
    return std::ranges::any_of(file->elf_info()->linkage.needed, [&](const auto& name) { return matches(glob, name); });
  };
  if (std::ranges::any_of(matched.files, has_matching_entry)) return;
  if (const auto vendor = std::ranges::find_if(matched.skipped_vendor_files, has_matching_entry);
      vendor != matched.skipped_vendor_files.end()) {
    const std::string message = fmt::format("only the vendor file `{}` depends on `{}`", (*vendor)->name(), glob);
    return report_unmatched(step, warning(Rule::unmatched, message, kModifyVendorHint), findings);
  }
  std::set<std::string> needed;
  for (const tree::FilePtr& file : matched.files)
    needed.insert(file->elf_info()->linkage.needed.begin(), file->elf_info()->linkage.needed.end());
  report_unmatched(step, no_match(flag, glob, {needed.begin(), needed.end()}), findings);
}

Finding explain_unsupported(const gpu::Archs& gpus, const MatchedNames& matched) {
  const std::string names = format_list(gpu::names_of(gpus));
  std::set<gpu::Arch> present = matched.archs;
  Strings vendors;
  for (const tree::FilePtr& file : matched.skipped_vendor_files) {
    const gpu::DeviceCode code = with_context(file->name(), [&] { return gpu::read_device_code(file->content()); });
    present.merge(code.archs());
    if (std::ranges::any_of(gpus, [&](const gpu::Arch& gpu) { return code.supports(gpu); }))
      vendors.push_back(file->name());
  }
  if (!vendors.empty()) {
    return warning(Rule::unmatched,
                   fmt::format("`--keep-arch`: only vendor files have code for {}: {}", names, format_list(vendors, 3)),
                   kModifyVendorHint);
  }
  if (present.empty() && matched.supported.empty())
    return warning(Rule::unmatched, fmt::format("`--keep-arch`: no GPU code found for {}", names),
                   "run `wheelfix show` to list the GPU code that there is");
  Finding finding = warning(Rule::unmatched, fmt::format("`--keep-arch`: no GPU code found that runs on {}", names),
                            "run `wheelfix show` to list the GPU architectures of each file");
  if (std::ranges::count(gpus, gpu::Code::ptx, &gpu::Arch::code) != 0)
    finding.with_note("`+PTX` and `compute_` entries keep PTX for that GPU or an older one, but cannot create any");
  if (!present.empty())
    finding.with_note("architectures found: " + join(gpu::names_of({present.begin(), present.end()}), ", "));
  return finding;
}

struct SkippedFiles {
  Strings names;
  std::uint64_t size = 0;
};

SkippedFiles skipped_vendor_files(const MatchedNames& matched) {
  SkippedFiles skipped;
  for (const tree::FilePtr& file : matched.skipped_vendor_files) {
    if (!contains(skipped.names, file->name())) skipped.size += file->size();
    add_once(skipped.names, file->name());
  }
  return skipped;
}

}  // namespace

void MatchedNames::add(const MatchedNames& more) {
  extend(names, more.names);
  extend(files, more.files);
  extend(skipped_vendor_files, more.skipped_vendor_files);
  extend(supported, more.supported);
  archs.insert(more.archs.begin(), more.archs.end());
}

Finding note_skipped_vendor_files(const MatchedNames& matched) {
  const SkippedFiles skipped = skipped_vendor_files(matched);
  const std::string message = fmt::format("skipped GPU vendors' files, whose licences may forbid changes ({}): {}",
                                          format_size(skipped.size), format_list(skipped.names, 3));
  return warning(Rule::vendor, message, kModifyVendorHint).about(skipped.names);
}

Finding summarise_skipped_vendor_files(const MatchedNames& matched) {
  const SkippedFiles skipped = skipped_vendor_files(matched);
  const std::string message = fmt::format("skipped {} from GPU vendors, whose licences may forbid changes ({})",
                                          pluralize(skipped.names.size(), "file"), format_size(skipped.size));
  return note(Rule::vendor, message, kModifyVendorHint).about(skipped.names);
}

void report_unmatched(const Edits& step, const Finding& finding, Findings& findings) {
  if (!step.missing_ok) {
    Error error = refusal_error("{}", finding.message);
    for (const std::string& reason : finding.notes) error = error.with_note(reason);
    Hints hints = finding.hints;
    hints.add("if this is expected, pass `--missing-ok`");
    throw error.with_hint(hints);
  }
  findings.push_back(finding);
}

void require_match(const Edits& step, std::string_view flag, const std::string& glob, const Strings& candidates,
                   Findings& findings) {
  if (std::ranges::any_of(candidates, [&](const auto& candidate) { return matches_member(glob, candidate); })) return;
  report_unmatched(step, no_match(flag, glob, candidates), findings);
}

void require_names_match(const Edits& step, const MatchedNames& matched, Findings& findings) {
  if (step.changes_elf() || !step.remove_files.empty() || !step.stub.empty() || !step.optional.empty()) {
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

void require_gpu_code(const Edits& step, const MatchedNames& matched, Findings& findings) {
  gpu::Archs unsupported = step.keep_arch.gpus;
  std::erase_if(unsupported, [&](const gpu::Arch& gpu) { return contains(matched.supported, gpu); });
  if (unsupported.empty()) return;
  const Finding why = explain_unsupported(unsupported, matched);
  const bool is_ptx_missing = std::ranges::count(unsupported, gpu::Code::ptx, &gpu::Arch::code) != 0;
  if (unsupported.size() == step.keep_arch.gpus.size() || is_ptx_missing) {
    report_unmatched(step, why, findings);
  } else {
    findings.push_back(why);
  }
}

}  // namespace wheelfix::plan
