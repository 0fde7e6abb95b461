// Reads what a Python can import: its site-packages, and the projects that are installed as editable.
#pragma once

#include "wheelfix/io/workers.hpp"
#include "wheelfix/machine/machine.hpp"
#include "wheelfix/tree/tree.hpp"

namespace wheelfix::tree {

struct Environment {
  /// In the order of `sys.path`. Each file has a distribution: those that no RECORD lists, such as conda's, have one
  /// that is named after their top-level directory.
  std::vector<Tree> sites;
  std::string python;  ///< the interpreter's real path, if it was found
  std::string abi;     ///< as in a wheel's tags: "cp312". Empty if unknown
};

/// The active virtual or conda environment, or else the prefix of the first Python on PATH.
std::string active_environment(const Machine& machine);
/// `path` is a virtual environment, a prefix or a site-packages. Throws if nothing is installed there.
Environment read_environment(const std::string& path, Workers& workers);

}  // namespace wheelfix::tree
