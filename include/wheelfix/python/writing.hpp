// Helpers for generating Python: quoting a string, and inserting a statement into a module.
#pragma once

#include <string>

namespace wheelfix::python {

std::string string_literal(std::string_view text);

/// Returns the offset at which a statement can be inserted: after the module's leading comments, docstring and
/// `__future__` imports.
std::size_t after_preamble(std::string_view source);
/// Returns the source with `statement` inserted so that it runs first.
std::string with_first_statement(std::string source, const std::string& statement);

}  // namespace wheelfix::python
