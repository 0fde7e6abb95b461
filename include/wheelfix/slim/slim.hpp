// The plan of `slim`: all that makes an installation smaller, one step after another, and then the guard.
#pragma once

#include <cstdint>

#include "wheelfix/io/text.hpp"
#include "wheelfix/plan/edit_options.hpp"
#include "wheelfix/plan/plan.hpp"
#include "wheelfix/record/profile.hpp"

namespace wheelfix::slim {

// The kinds of file that `--drop` gives up.

enum class Kind : std::uint8_t { bytecode, tests, headers, static_libraries };

std::string_view name_of(Kind kind);
/// Throws if there is none of this name.
Kind kind_named(const std::string& name);

struct Options {
  plan::Edits edits;  ///< whose `keep` has the files that no step may touch
  std::set<Kind> drop{};
  std::optional<record::Profile> profile{};
};

struct StepSaving {
  std::string step;
  std::int64_t bytes = 0;
  Strings files{};  ///< that it changed or removed
};

struct Slimmed {
  plan::Plan plan;
  std::vector<StepSaving> savings{};
  /// Why each large library that the profile never called has no stub.
  std::map<std::string, std::string> kept{};
  /// The uncalled libraries that could have a stub, but are not GPU libraries. The largest comes first.
  Strings other_uncalled{};
  std::uint64_t size_before = 0;  ///< counting each hard-linked file once
};

Slimmed plan_slim(const tree::Tree& input, const Options& options, const plan::Context& context);

}  // namespace wheelfix::slim
