#include "wheelfix/io/json.hpp"

#include <algorithm>

#include "wheelfix/io/text.hpp"

namespace wheelfix {
namespace {

bool is_deeper_than(const JsonValue& value, int levels) {
  if (!value.is_structured()) return false;
  return levels == 0 ||
         std::ranges::any_of(value, [&](const JsonValue& child) { return is_deeper_than(child, levels - 1); });
}

}  // namespace

JsonValue parse_json(std::string_view text) {
  constexpr int kMaxDepth = 32;
  JsonValue value = JsonValue::parse(text, nullptr, false);
  if (value.is_discarded() || is_deeper_than(value, kMaxDepth)) return nullptr;
  return value;
}

std::string json_string(const JsonValue& object, const char* key) {
  return object.contains(key) && object[key].is_string() ? object[key].get<std::string>() : "";
}

std::string without_exception_id(std::string_view message) {
  return std::string(trim(message.substr(message.starts_with('[') ? message.find(']') + 1 : 0)));
}

}  // namespace wheelfix
