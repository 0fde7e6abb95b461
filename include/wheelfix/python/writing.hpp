// Just enough of Python's syntax to write a string, and to add a statement to a module.
#pragma once

#include <string>

namespace wheelfix::python {

std::string string_literal(std::string_view text);

/// Where a statement can go in a module: after its comments, docstring and `__future__` imports.
std::size_t after_preamble(std::string_view source);
/// The module with `statement` as the first thing that it does.
std::string with_first_statement(std::string source, const std::string& statement);

}  // namespace wheelfix::python
