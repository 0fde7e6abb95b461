// Plans the `slim` command: runs each step that makes an installation smaller, and then the safety check.
#pragma once

#include <cstdint>

#include "wheelfix/io/text.hpp"
#include "wheelfix/plan/edit_options.hpp"
#include "wheelfix/plan/plan.hpp"
#include "wheelfix/record/profile.hpp"

namespace wheelfix::slim {

// The kinds of file that `--drop` removes.

enum class Kind : std::uint8_t { bytecode, tests, headers, static_libraries };

std::string_view name_of(Kind kind);
/// Parses a value of `--drop`. Throws if no kind has this name.
Kind kind_named(const std::string& name);

struct Options {
  plan::Edits edits;  ///< its `keep` globs match the files that no step may change
  std::set<Kind> drop{};
  std::optional<record::Profile> profile{};
};

struct StepSaving {
  std::string step;
  std::int64_t bytes = 0;
  Strings files{};  ///< the files that the step changed or removed
};

struct Slimmed {
  plan::Plan plan;
  std::vector<StepSaving> savings{};
  /// For each large library that the profile shows as uncalled but that was not stubbed, the reason.
  std::map<std::string, std::string> kept{};
  /// The uncalled libraries that could have a stub, but are not GPU libraries. The largest comes first.
  Strings other_uncalled{};
  std::uint64_t size_before = 0;  ///< counting each hard-linked file once
};

Slimmed plan_slim(const tree::Tree& input, const Options& options, const plan::Context& context);

}  // namespace wheelfix::slim
