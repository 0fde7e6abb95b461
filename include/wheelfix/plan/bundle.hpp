// The "plan" step of `bundle`: changes a wheel's contents so that it loads on a clean machine, and proves that it will.
#pragma once

#include "wheelfix/plan/edits.hpp"
#include "wheelfix/plan/options.hpp"
#include "wheelfix/resolve/loader.hpp"

namespace wheelfix::plan {

/// What became of one dependency, and why.
struct Decision {
  std::string library;
  resolve::Class kind;
  std::string reason;
  std::string source;  ///< the file to be bundled
  std::string place;   ///< where it will lie, if in any wheel
};

std::vector<Decision> plan_bundle(resolve::Contents& contents, const std::vector<Edits>& edits,
                                  const BundleOptions& options, const Context& context);

}  // namespace wheelfix::plan
