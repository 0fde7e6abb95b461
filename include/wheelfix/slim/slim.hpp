// The plan of `slim`: all that makes an installation smaller, one step after another, and then the guard.
#pragma once

#include "wheelfix/plan/context.hpp"
#include "wheelfix/plan/edit_options.hpp"
#include "wheelfix/plan/plan.hpp"
#include "wheelfix/record/profile.hpp"
#include "wheelfix/slim/kinds.hpp"

namespace wheelfix::slim {

struct Options {
  plan::Edits edits;  ///< whose `keep` has the files that no step may touch
  std::set<Kind> drop{};
  std::optional<record::Profile> profile{};
};

struct Saving {
  std::string step;
  std::int64_t bytes = 0;
  Strings files{};  ///< that it changed or removed
};

struct Slimmed {
  plan::Plan plan;
  std::vector<Saving> savings{};
  /// Why each large library that the profile never called has no stub.
  std::map<std::string, std::string> kept{};
};

Slimmed plan_slim(const tree::Tree& input, const Options& options, const plan::Context& context);

}  // namespace wheelfix::slim
