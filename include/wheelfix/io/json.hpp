// Parsing of untrusted JSON. nlohmann/json is slow to compile, so few files include this header.
#pragma once

#include <nlohmann/json.hpp>
#include <string>
#include <string_view>

namespace wheelfix {

using JsonValue = nlohmann::json;

/// Returns null if the text is not JSON, or is nested so deeply that copying the value could overflow the stack.
JsonValue parse_json(std::string_view text);

/// Returns the string at `key`, or "" if `object` is not an object or has no string there.
std::string json_string(const JsonValue& object, const char* key);

/// Returns a JSON exception's message without its leading `[json.exception...]`.
std::string without_exception_id(std::string_view message);

}  // namespace wheelfix
