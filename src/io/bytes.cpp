#include "wheelfix/io/bytes.hpp"

#include "wheelfix/io/error.hpp"

namespace wheelfix {

ByteView as_bytes(std::string_view text) { return {reinterpret_cast<const std::uint8_t*>(text.data()), text.size()}; }

std::string_view as_text(ByteView bytes) { return {reinterpret_cast<const char*>(bytes.data()), bytes.size()}; }

void append(Bytes& to, ByteView more) { to.insert(to.end(), more.begin(), more.end()); }

ByteView slice(ByteView bytes, Range range) {
  if (!range.fits(bytes.size()))
    throw input_error("entry at offset {} extends past the end of its table", range.offset);
  return bytes.subspan(range.offset, range.size);
}

std::uint64_t load(ByteView bytes, std::uint64_t offset, unsigned width, std::endian order) {
  const ByteView field = slice(bytes, {offset, width});
  std::uint64_t value = 0;
  for (unsigned i = 0; i < width; ++i) value = value << 8U | field[order == std::endian::big ? i : width - 1 - i];
  return value;
}

void store(Buffer bytes, std::uint64_t offset, unsigned width, std::uint64_t value, std::endian order) {
  slice(bytes, {offset, width});
  if (width < 8 && value >> (8 * width) != 0)
    throw input_error("value {} does not fit in a {}-byte field", value, width);
  for (unsigned i = 0; i < width; ++i, value >>= 8U) {
    bytes[offset + (order == std::endian::big ? width - 1 - i : i)] = static_cast<std::uint8_t>(value);
  }
}

std::string_view string_at(ByteView table, std::uint64_t offset) {
  const std::string_view text = as_text(table);
  const std::size_t end = text.find('\0', offset);
  if (end == std::string_view::npos) throw input_error("string at offset {} extends past the end of its table", offset);
  return text.substr(offset, end - offset);
}

}  // namespace wheelfix
