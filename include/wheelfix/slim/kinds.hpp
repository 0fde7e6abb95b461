// The kinds of file that `--drop` gives up.
#pragma once

#include <cstdint>

#include "wheelfix/io/text.hpp"

namespace wheelfix::slim {

enum class Kind : std::uint8_t { bytecode, tests, headers, static_libraries };

std::string_view name_of(Kind kind);
/// Throws if there is none of this name.
Kind kind_named(const std::string& name);

}  // namespace wheelfix::slim
