// Reads what a Python can import: its site-packages, and the projects that are installed as editable.
#pragma once

#include "wheelfix/io/workers.hpp"
#include "wheelfix/tree/tree.hpp"

namespace wheelfix::tree {

struct Environment {
  /// It lies at the site-packages, so other files' names start with `../`. Each file has a distribution: those that no
  /// RECORD lists, such as conda's, have one that is named after their top-level directory.
  Tree tree;
  std::string python;  ///< the interpreter's real path, if it was found
  std::string abi;     ///< as in its modules' names: "cpython-312". Empty if unknown
};

/// The active virtual or conda environment, or else the prefix of the first Python on PATH.
std::string active_environment();

/// `path` is a virtual environment, a prefix or a site-packages. Throws if nothing is installed there.
Environment read_environment(const std::string& path, Workers& workers);

}  // namespace wheelfix::tree
