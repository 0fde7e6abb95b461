// Loads the wheel with the Classifier as its finder, until everything that is required has been found.
#pragma once

#include "wheelfix/bundle/classify.hpp"

namespace wheelfix::bundle {

struct Found {
  resolve::Graph graph;
  /// The root of the last load. It stands for the code that opens what `--include` names.
  resolve::LibraryPtr includer;
  Findings findings;
};

/// Leaves out a plugin that could not load, and throws if anything else that is required is missing.
Found find_libraries(const resolve::Installation& wheel, const resolve::Outside& outside, const Strings& include,
                     Classifier& classifier, const Options& options);

}  // namespace wheelfix::bundle
