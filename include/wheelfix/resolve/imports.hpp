// The modules that importing a distribution's packages is certain to import.
#pragma once

#include <set>

#include "wheelfix/tree/tree.hpp"

namespace wheelfix::resolve {

/// As paths from site-packages, without a suffix: "torch/_C". It follows the unindented imports, from each top-level
/// package on. One in a function, under a condition or in a `try` may not run, or may fail without harm.
std::set<std::string> find_certain_imports(const tree::Tree& tree, const tree::Distribution& distribution);

/// The same form of a file's name.
std::string module_path(const std::string& file, const tree::Distribution& distribution);

}  // namespace wheelfix::resolve
