// Reads what a Python can import: each directory of its `sys.path`, and the projects that are installed as editable.
#pragma once

#include "wheelfix/io/workers.hpp"
#include "wheelfix/tree/interpreter.hpp"
#include "wheelfix/tree/tree.hpp"

namespace wheelfix::tree {

struct Environment {
  Interpreter python;
  /// In the order of `sys.path`. Each file has a distribution: those that no RECORD lists, such as conda's, have one
  /// that is named after their top-level directory.
  std::vector<Tree> sites;
};

/// `path` is a virtual environment, a prefix or a site-packages. Throws if nothing is installed there.
Environment read_environment(const std::string& path, const System& system, Workers& workers);

}  // namespace wheelfix::tree
