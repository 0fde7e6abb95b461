// Splits a set of wheels, which may be a whole matrix, into what can be installed together.
#pragma once

#include <set>

#include "wheelfix/release/targets.hpp"
#include "wheelfix/tree/read_wheel.hpp"

namespace wheelfix::release {

/// The wheels that an installer would take for one target.
struct Selection {
  Target target;
  std::set<std::size_t> wheels;
  bool has_one_python = true;  ///< or else it is the selection of several, of which the target has the oldest
};

struct Selections {
  std::vector<Selection> each;
  std::vector<Findings> obstacles;  ///< for each wheel, why it cannot be installed with the others
};

Selections select_wheels(const std::vector<tree::PackedTree>& wheels);

}  // namespace wheelfix::release
