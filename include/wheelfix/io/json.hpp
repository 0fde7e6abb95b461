// Reading JSON that others wrote. The library's header is slow to compile, so few files include this one.
#pragma once

#include <nlohmann/json.hpp>
#include <string>
#include <string_view>

namespace wheelfix {

using JsonValue = nlohmann::json;

/// Returns null if the text is not JSON, or is nested so deeply that copying the value could overflow the stack.
JsonValue parse_json(std::string_view text);

/// The string at a key, or "" if the value is not an object with such a string.
std::string json_string(const JsonValue& object, const char* key);

}  // namespace wheelfix
