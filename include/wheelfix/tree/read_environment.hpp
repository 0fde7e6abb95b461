// Reads everything that an interpreter can import: each directory on its `sys.path`, and its editable projects.
#pragma once

#include "wheelfix/io/workers.hpp"
#include "wheelfix/tree/interpreter.hpp"
#include "wheelfix/tree/tree.hpp"

namespace wheelfix::tree {

struct Environment {
  Interpreter python;
  /// The trees, in `sys.path` order. Every file belongs to a distribution: files that no RECORD lists, such as conda's,
  /// are assigned to one that is named after their top-level directory.
  std::vector<Tree> sites;
};

/// Reads a virtual environment, prefix or site-packages. Throws if nothing is installed there.
Environment read_environment(const std::string& path, const System& system, Workers& workers);

}  // namespace wheelfix::tree
