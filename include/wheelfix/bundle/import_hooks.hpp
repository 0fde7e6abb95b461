// Generated modules that a package imports before anything else.
#pragma once

#include "wheelfix/plan/plan.hpp"

namespace wheelfix::bundle {

/// Each ends with a slash.
struct Packages {
  Strings served;    ///< the outermost ones that are this wheel's alone
  Strings shared;    ///< namespaces, whose `__init__.py` other wheels overwrite
  Strings compiled;  ///< Python takes a compiled module in the place of their `__init__.py`
};
Packages find_packages(const tree::Tree& wheel);

/// Writes the module `name` into a package, whose `__init__.py` then imports it first.
void install_module(const tree::Tree& wheel, const std::string& package, std::string_view name, const std::string& text,
                    plan::Revision& revision);

/// The rows of a Python list of lists of strings.
std::string python_rows(const std::vector<Strings>& rows);

}  // namespace wheelfix::bundle
