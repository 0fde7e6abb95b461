// JSON output: ASCII only, so that it is as safe on a terminal as in a file.
#pragma once

#include <nlohmann/json.hpp>

#include "wheelfix/cli/console.hpp"
#include "wheelfix/io/text.hpp"

namespace wheelfix::cli {

using Json = nlohmann::ordered_json;

constexpr int kJsonVersion = 1;

inline void print_json(Console& console, const Json& value) {
  console.print_raw(without_commands(value.dump(2, ' ', true, Json::error_handler_t::replace), "\\u0023") + "\n");
}

inline Json or_null(const std::string& text) { return text.empty() ? Json() : Json(text); }

}  // namespace wheelfix::cli
