// Reports the names and globs in options that match nothing. Each is an error, or a warning with `--missing-ok`.
#pragma once

#include <set>

#include "wheelfix/io/error.hpp"
#include "wheelfix/plan/edit_options.hpp"
#include "wheelfix/tree/tree.hpp"

namespace wheelfix::plan {

/// The files and GPU architectures that a step of edits encountered.
struct MatchedNames {
  Strings names{};                                    ///< all files that `--only` could have selected
  std::vector<tree::FilePtr> files{};                 ///< the ELF files that the step applied to, before the edit
  std::vector<tree::FilePtr> skipped_vendor_files{};  ///< the vendor files that the step would otherwise have changed
  gpu::Archs supported{};                             ///< the GPUs of `--keep-arch` that some file has code or data for
  std::set<gpu::Arch> archs{};                        ///< the architectures that `--keep-arch` found code for

  void add(const MatchedNames& more);
};

/// Returns a warning that lists the vendor files that were left unmodified.
Finding note_skipped_vendor_files(const MatchedNames& matched);
/// Returns a short note with only their number and size, for when skipping them is the expected outcome.
Finding summarise_skipped_vendor_files(const MatchedNames& matched);

/// Throws the warning `finding` as an error, or with `--missing-ok` adds it to `findings`.
void report_unmatched(const Edits& step, const Finding& finding, Findings& findings);
/// Reports `glob` as unmatched unless it matches a candidate, and suggests similar candidates.
void require_match(const Edits& step, std::string_view flag, const std::string& glob, const Strings& candidates,
                   Findings& findings);

/// Checks that the `--only` globs match, as do the libraries and symbols that the edits name.
void require_names_match(const Edits& step, const MatchedNames& matched, Findings& findings);
/// Checks that there is code for the GPUs of `--keep-arch`. Throws if there is none for any of them, or if requested
/// PTX is missing. Warns if only some GPUs have no code.
void require_gpu_code(const Edits& step, const MatchedNames& matched, Findings& findings);

}  // namespace wheelfix::plan
