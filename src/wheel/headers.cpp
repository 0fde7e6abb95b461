#include "wheelfix/wheel/headers.hpp"

#include <fmt/format.h>

#include <ranges>

#include "wheelfix/io/limits.hpp"

namespace wheelfix::wheel {
namespace {

bool has_key(std::string_view field, std::string_view key) {
  return field.size() > key.size() && field[key.size()] == ':' && lower(field.substr(0, key.size())) == lower(key);
}

std::string value_of(std::string_view field) {
  return join(split_nonempty(trim(field.substr(field.find(':') + 1)), "\r\n"), "");
}

}  // namespace

Headers::Headers(std::string_view text) {
  if (text.starts_with("\xEF\xBB\xBF")) byte_order_mark_ = text.substr(0, 3);
  text.remove_prefix(byte_order_mark_.size());
  while (!text.empty() && text[0] != '\n' && text[0] != '\r') {
    const std::string_view line = text.substr(0, std::min(text.find('\n'), text.size() - 1) + 1);
    if (fields_.empty() && line.ends_with("\r\n")) line_end_ = "\r\n";
    if (fields_.empty() || (line[0] != ' ' && line[0] != '\t')) fields_.emplace_back();
    limits::kFields.enforce(fields_.size());
    fields_.back() += line;
    text.remove_prefix(line.size());
  }
  body_ = text;
}

Strings Headers::all(std::string_view key) const {
  Strings values;
  for (const std::string& field : fields_) {
    if (!has_key(field, key)) continue;
    limits::kField.enforce(field.size());
    values.push_back(value_of(field));
  }
  return values;
}

std::string Headers::get(std::string_view key) const {
  const Strings values = all(key);
  return values.empty() ? "" : values.front();
}

std::string Headers::first_line(std::string_view key) const {
  const auto field = std::ranges::find_if(fields_, [&](const std::string& text) { return has_key(text, key); });
  return field == fields_.end() ? "" : value_of(std::string_view(*field).substr(0, field->find('\n')));
}

std::string Headers::text() const { return byte_order_mark_ + join(fields_, "") + body_; }

Strings Headers::keys() const {
  Strings keys;
  for (const std::string& field : fields_) keys.push_back(field.substr(0, field.find_first_of(":\r\n")));
  return keys;
}

void Headers::add(std::string_view key, std::string_view value) {
  if (!fields_.empty() && !fields_.back().ends_with('\n')) fields_.back() += line_end_;
  const auto last =
      std::ranges::find_if(std::views::reverse(fields_), [&](const auto& field) { return has_key(field, key); });
  fields_.insert(last == fields_.rend() ? fields_.end() : last.base(), fmt::format("{}: {}{}", key, value, line_end_));
}

std::size_t Headers::remove(std::string_view key, const std::function<bool(const std::string&)>& unwanted) {
  return std::erase_if(fields_,
                       [&](const std::string& field) { return has_key(field, key) && unwanted(value_of(field)); });
}

void Headers::set(std::string_view key, const Strings& values) {
  const std::size_t old = all(key).size();
  for (const std::string& value : values) add(key, value);
  std::size_t seen = 0;
  remove(key, [&](const std::string&) { return ++seen <= old; });
}

}  // namespace wheelfix::wheel
