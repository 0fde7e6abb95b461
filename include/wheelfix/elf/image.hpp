// An ELF file's map: its headers and its dynamic table. The loader goes by program headers alone, and so do we.
// Section headers are optional, and are kept true because `strip` and debuggers rely on them.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "wheelfix/elf/records.hpp"
#include "wheelfix/io/content.hpp"
#include "wheelfix/io/text.hpp"

namespace wheelfix::elf {

struct Image {
  Bytes identification;
  Format format;
  Header header{};
  std::vector<Segment> segments{};
  std::vector<Section> sections{};  ///< none if they are absent or unusable
  Strings section_names{};
  std::vector<Dynamic> dynamic{};  ///< without the closing DT_NULL
  Word size = 0;

  [[nodiscard]] const Segment* segment(Word type) const;
  [[nodiscard]] std::optional<std::size_t> section_index(std::string_view name) const;
  [[nodiscard]] std::optional<Word> tag(Word tag) const;
  /// Sets the tag's value, or with no value removes the tag.
  void set_tag(Word tag, std::optional<Word> value);
  /// The bytes of the file from `address` to the end of its segment.
  [[nodiscard]] Range mapped_at(Word address) const;
  [[nodiscard]] Range segment_table() const { return {header.phoff, header.phnum * header.phentsize}; }
  [[nodiscard]] Range section_table() const { return {header.shoff, sections.size() * header.shentsize}; }
  /// The largest alignment of any loaded segment, and at least the largest page of the architecture.
  [[nodiscard]] Word alignment() const;
  /// The identification and the header, as in the file.
  [[nodiscard]] Bytes encode_header() const;
};

/// Whether a file that starts with these bytes is a program or shared library for a CPU.
/// Object files, core dumps and GPU code objects are data to us.
bool is_loadable(ByteView start);

Image read_image(Reader& reader);
/// Reads one of the file's tables, unless it is past the limit for one.
Bytes read_table(Reader& reader, Range range);

/// What in the layout would stop or crash a loader.
Strings layout_faults(const Image& image);

}  // namespace wheelfix::elf
