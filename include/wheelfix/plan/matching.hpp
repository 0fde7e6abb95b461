// A name or glob that matches nothing is refused, or with `--missing-ok` noted.
#pragma once

#include <set>

#include "wheelfix/io/error.hpp"
#include "wheelfix/plan/edit_options.hpp"
#include "wheelfix/tree/tree.hpp"

namespace wheelfix::plan {

/// What a step of edits came upon.
struct MatchedNames {
  Strings names{};                      ///< of all that `--only` could have selected
  std::vector<tree::FilePtr> files{};   ///< the ELF files that it was applied to, as they were before
  std::vector<tree::FilePtr> spared{};  ///< the vendor files that it would have changed
  gpu::Archs served{};                  ///< the GPUs of `--keep-arch` that some file has code or data for
  std::set<gpu::Arch> archs{};          ///< that `--keep-arch` found code for

  void add(const MatchedNames& more);
};

Finding note_skipped_vendor_files(const MatchedNames& matched);

void unmatched(const Edits& step, const std::string& message, const Hints& hint, Findings& findings);
/// Names the near misses among the candidates.
void require_match(const Edits& step, std::string_view flag, const std::string& glob, const Strings& candidates,
                   Findings& findings);

/// `--only`, and the libraries and symbols that the edits name.
void require_names_match(const Edits& step, const MatchedNames& matched, Findings& findings);
/// Refuses if none of the GPUs of `--keep-arch` is served, or if PTX that it asks for is not. Warns of any other.
void require_served(const Edits& step, const MatchedNames& matched, Findings& findings);

}  // namespace wheelfix::plan
