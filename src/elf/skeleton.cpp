#include "elf/skeleton.hpp"

#include <map>

#include "elf/corrupt.hpp"
#include "elf/lief.hpp"
#include "wheelfix/elf/exports.hpp"
#include "wheelfix/elf/tables.hpp"
#include "wheelfix/io/error.hpp"
#include "wheelfix/io/limits.hpp"

namespace wheelfix::elf {
namespace {

constexpr Word kVersionIndex = 0x7FFF;

/// The parts of the dynamic linking tables that go into the skeleton, in the file's own class and byte order.
struct DynamicTables {
  std::vector<Dynamic> entries;  ///< those that name a library or a search path
  Bytes needs;
  Bytes definitions;
  std::vector<Symbol> imports{Symbol{}};
  Bytes import_versions = Bytes(2);
  Bytes strings = Bytes(1);
};

/// A defined symbol: the offset of its name in the string table, and the index of its version.
struct Definition {
  std::uint32_t name;
  std::uint16_t version;
};

/// Reads names from the string table, validating each and limiting their total size. LIEF silently skips an invalid
/// string, and a malicious file could refer to one long string a million times.
///
/// TensorFlow's table has 76 MiB, so it is read in pieces of `piece_size` bytes. Unless one piece covers the table, ask
/// for the names in order of their offsets.
class NameReader {
 public:
  NameReader(Reader& reader, Range table, Word piece_size) : reader_(reader), table_(table), piece_size_(piece_size) {
    limits::kElfTable.enforce(table.size);
  }

  /// The result is valid until another piece is read.
  std::string_view at(Word offset) {
    const Word piece_start = offset - (offset % piece_size_);
    if (offset < start_ || piece_start >= end()) {
      window_.clear();
      start_ = piece_start;
    }
    std::size_t terminator = as_text(window_).find('\0', offset - start_);
    while (terminator == std::string_view::npos) {
      if (end() >= table_.size) throw corrupt_elf("string at offset {} extends past the end of its table", offset);
      window_.erase(window_.begin(), window_.begin() + static_cast<std::ptrdiff_t>(piece_start - start_));
      start_ = piece_start;
      const Range piece{end(), std::min(piece_size_, table_.size - end())};
      window_.resize(piece.end() - start_);
      reader_.read(table_.offset + piece.offset, Buffer(window_).last(piece.size));
      terminator = as_text(window_).find('\0', offset - start_);
    }
    const std::string_view name = as_text(window_).substr(offset - start_, terminator - (offset - start_));
    limits::kElfTable.enforce(total_ += name.size());
    return name;
  }

 private:
  [[nodiscard]] Word end() const { return start_ + window_.size(); }

  Reader& reader_;
  Range table_;
  Word piece_size_;
  Word start_ = 0;  ///< the offset of `window_` in the table
  Bytes window_;
  Word total_ = 0;
};

using VersionNames = std::map<Word, std::string_view>;

/// Maps the index of each version in a DT_VERDEF table to its name. The base version has an empty name.
VersionNames defined_versions(const Bytes& table, Format format, const std::function<std::string_view(Word)>& name_at) {
  VersionNames versions;
  if (table.empty()) return versions;
  for (const VersionRecord& record : walk_versions(table, DT_VERDEF, format)) {
    const auto field = [&](Word at, unsigned width) { return load(table, at, width, format.order); };
    const std::string_view name = name_at(field(record.auxiliaries.front(), 4));
    versions.emplace(field(record.offset + 4, 2), (field(record.offset + 2, 2) & VER_FLG_BASE) != 0 ? "" : name);
  }
  return versions;
}

std::size_t count_version_needs(const Bytes& table, Format format) {
  std::size_t count = 0;
  if (table.empty()) return count;
  for (const VersionRecord& record : walk_versions(table, DT_VERNEED, format)) count += record.auxiliaries.size();
  return count;
}

/// Replaces each string offset in `dynamic` with the result of `replace`.
void map_string_offsets(DynamicTables& dynamic, Format format, const std::function<Word(Word)>& replace) {
  for (Dynamic& entry : dynamic.entries) entry.value = replace(entry.value);
  for (Symbol& symbol : std::span(dynamic.imports).subspan(1)) symbol.name = replace(symbol.name);
  for (const auto& [tag, table] : {std::pair{DT_VERNEED, &dynamic.needs}, {DT_VERDEF, &dynamic.definitions}}) {
    const Bytes old = *table;  // records may share a field
    for (const Word at : version_name_fields(old, tag, format))
      store(*table, at, 4, replace(load(old, at, 4, format.order)), format.order);
  }
}

/// Copies the strings that `dynamic` refers to into its own string table, and updates the references.
void copy_strings(DynamicTables& dynamic, Format format, NameReader& names) {
  std::vector<Word> offsets;
  map_string_offsets(dynamic, format, [&](Word offset) { return offsets.emplace_back(offset); });
  std::ranges::sort(offsets);
  std::map<Word, Word> moved;
  Word copied_end = 0;
  for (const Word offset : offsets) {
    const std::string_view name = names.at(offset);
    // Linkers merge suffixes, so this string may be the end of the previous one.
    if (offset >= copied_end) {
      append(dynamic.strings, as_bytes(name));
      dynamic.strings.push_back(0);
      copied_end = offset + name.size() + 1;
    }
    moved[offset] = dynamic.strings.size() - name.size() - 1;
  }
  map_string_offsets(dynamic, format, [&](Word offset) { return moved.at(offset); });
}

/// Records the `std::string` ABI and any Python module that an export's name reveals. The name itself is not stored.
void record_export(std::string_view name, ElfInfo& elf_info) {
  constexpr std::size_t kMaxModules = 16;
  if (name.starts_with("_Z") && elf_info.string_abi != StringAbi::cxx11) {
    if (has(name, "RKSs") || name.ends_with("ESs")) elf_info.string_abi = StringAbi::old;
    if (has(name, "cxx11")) elf_info.string_abi = StringAbi::cxx11;
  }
  for (const std::string_view prefix : {"PyInit_", "PyModExport_"}) {
    if (name.starts_with(prefix) && elf_info.modules.size() < kMaxModules)
      elf_info.modules.emplace_back(name.substr(prefix.size()));
  }
}

/// Collects the imports in `dynamic`, and returns the exports.
std::vector<Definition> partition_symbols(Reader& reader, const Tables& tables, DynamicTables& dynamic,
                                          const ElfInfo& elf_info) {
  const Format format = elf_info.machine.format;
  const Bytes versions = read_table(reader, tables[DT_VERSYM]);
  const Range table = tables[DT_SYMTAB];
  limits::kElfTable.enforce(table.size);
  std::vector<Definition> exports;
  for_each_symbol(reader, format, table, [&](Word index, const Symbol& symbol) {
    if (index == 0 || ELF64_ST_BIND(symbol.info) == STB_LOCAL) return;
    const Word version = versions.empty() ? 1 : load(versions, 2 * index, 2, format.order) & kVersionIndex;
    if (symbol.section != SHN_UNDEF)
      exports.push_back({static_cast<std::uint32_t>(symbol.name), static_cast<std::uint16_t>(version)});
    if (symbol.section != SHN_UNDEF && (!elf_info.program || ELF64_ST_TYPE(symbol.info) != STT_OBJECT)) return;
    dynamic.imports.push_back(symbol);
    limits::kImports.enforce(dynamic.imports.size());
    dynamic.import_versions.resize(2 * dynamic.imports.size());
    store(dynamic.import_versions, dynamic.import_versions.size() - 2, 2, version, format.order);
  });
  return exports;
}

void hash_exports(std::vector<Definition> exports, const VersionNames& versions, NameReader& names, ElfInfo& elf_info) {
  std::ranges::sort(exports, {}, &Definition::name);
  for (const Definition& definition : exports) {
    const std::string_view name = names.at(definition.name);
    elf_info.exports.add(name, versions.contains(definition.version) ? versions.at(definition.version) : "");
    record_export(name, elf_info);
  }
  elf_info.exports.seal();
}

Bytes build_skeleton(const Image& original, const DynamicTables& dynamic) {
  const Format format = original.format;
  const Word header_size = EI_NIDENT + size_of<Header>(format);
  // Using a common machine type of the same class and byte order avoids architecture-specific handling in LIEF.
  const Word little = format.wide ? EM_X86_64 : EM_386;
  const Word big = format.wide ? EM_PPC64 : EM_PPC;
  Image image{original.identification, format};
  image.header = {.type = ET_DYN,
                  .machine = format.order == std::endian::little ? little : big,
                  .version = EV_CURRENT,
                  .phoff = header_size,
                  .ehsize = header_size,
                  .phentsize = size_of<Segment>(format),
                  .phnum = 2};
  std::ranges::copy_if(dynamic.entries, std::back_inserter(image.dynamic),
                       [](const Dynamic& entry) { return entry.tag != DT_AUXILIARY && entry.tag != DT_FILTER; });
  Bytes file(image.segment_table().end());
  const auto place = [&](Word tag, ByteView table) {
    file.resize(align_up(file.size(), 8));
    if (!table.empty()) image.set_tag(tag, file.size());
    append(file, table);
  };
  Bytes hash(12 + (4 * dynamic.imports.size()));
  store(hash, 0, 4, 1, format.order);
  store(hash, 4, 4, dynamic.imports.size(), format.order);
  place(DT_HASH, hash);
  place(DT_SYMTAB, encode(format, dynamic.imports));
  place(DT_VERSYM, dynamic.import_versions);
  place(DT_VERNEED, dynamic.needs);
  place(DT_VERDEF, dynamic.definitions);
  place(DT_STRTAB, dynamic.strings);
  image.set_tag(DT_STRSZ, dynamic.strings.size());
  if (!dynamic.needs.empty()) image.set_tag(DT_VERNEEDNUM, walk_versions(dynamic.needs, DT_VERNEED, format).size());
  if (!dynamic.definitions.empty())
    image.set_tag(DT_VERDEFNUM, walk_versions(dynamic.definitions, DT_VERDEF, format).size());
  image.dynamic.push_back({DT_NULL, 0});
  const Word at = align_up(file.size(), 8);
  file.resize(at);
  append(file, encode(format, image.dynamic));

  const Word size = file.size();
  Bytes front = image.encode_header();
  append(front, encode<Segment>(format, {{PT_LOAD, PF_R, 0, 0, 0, size, size, 4096},
                                         {PT_DYNAMIC, PF_R, at, at, at, size - at, size - at, 8}}));
  std::ranges::copy(front, file.begin());
  return file;
}

void read_versions_and_imports(const LIEF::ELF::Binary& binary, ElfInfo& elf_info) {
  for (const auto& definition : binary.symbols_version_definition()) {
    if (!definition.symbols_aux().empty()) elf_info.versions_defined.push_back(definition.symbols_aux()[0].name());
  }
  std::map<Word, VersionNeed> needs;
  Word total = 0;
  for (const auto& requirement : binary.symbols_version_requirement()) {
    for (const auto& need : requirement.auxiliary_symbols()) {
      limits::kElfTable.enforce(total += requirement.name().size());
      elf_info.version_needs.push_back({requirement.name(), need.name(), (need.flags() & VER_FLG_WEAK) != 0});
      needs[need.other() & kVersionIndex] = elf_info.version_needs.back();
    }
  }
  for (const LIEF::ELF::Symbol& symbol : binary.dynamic_symbols()) {
    if (symbol.name().empty()) continue;
    const VersionNeed& need = needs[symbol.has_version() ? symbol.symbol_version()->value() : 0];
    limits::kElfTable.enforce(total += need.version.size() + need.file.size());
    elf_info.imports.push_back(
        {symbol.name(), need.version, need.file, symbol.is_weak(),
         symbol.section_idx() != SHN_UNDEF && need.version.empty(),
         symbol.type() == LIEF::ELF::Symbol::TYPE::OBJECT || symbol.type() == LIEF::ELF::Symbol::TYPE::TLS});
  }
}

/// Returns true if the symbol is a function. Hand-written assembly may omit the type, and then the section decides.
bool is_function(const Symbol& symbol, const Image& image) {
  const Word type = ELF64_ST_TYPE(symbol.info);
  if (type != STT_NOTYPE) return type == STT_FUNC || type == STT_GNU_IFUNC;
  return symbol.section < image.sections.size() && (image.sections[symbol.section].flags & SHF_EXECINSTR) != 0;
}

}  // namespace

ExportTable list_exports(const Content& content) {
  const auto reader = content.open();
  const Image image = read_image(*reader);
  const Tables tables(*reader, image);
  const Bytes versions = read_table(*reader, tables[DT_VERSYM]);
  NameReader names(*reader, tables[DT_STRTAB], limits::kElfTable.most);
  const VersionNames defined = defined_versions(read_table(*reader, tables[DT_VERDEF]), image.format,
                                                [&](Word offset) { return names.at(offset); });
  ExportTable table;
  for (const auto& [index, name] : defined) {
    if (!name.empty()) table.versions.emplace_back(name);
  }
  Word version_bytes = 0;
  for_each_symbol(*reader, image.format, tables[DT_SYMTAB], [&](Word index, const Symbol& symbol) {
    if (symbol.section == SHN_UNDEF || ELF64_ST_BIND(symbol.info) == STB_LOCAL) return;
    const Word entry = versions.empty() ? 1 : load(versions, 2 * index, 2, image.format.order);
    const auto found = defined.find(entry & kVersionIndex);
    const std::string_view version = found == defined.end() ? "" : found->second;
    limits::kElfTable.enforce(version_bytes += version.size());
    table.exports.push_back({std::string(names.at(symbol.name)), std::string(version), entry <= kVersionIndex,
                             is_function(symbol, image), index,
                             ELF64_ST_BIND(symbol.info) == STB_GLOBAL && symbol.section != SHN_ABS,
                             ELF64_ST_TYPE(symbol.info) != STT_NOTYPE});
  });
  return table;
}

void read_dynamic_info(Reader& reader, const Image& image, const Tables& tables, ElfInfo& elf_info) {
  DynamicTables dynamic{{}, read_table(reader, tables[DT_VERNEED]), read_table(reader, tables[DT_VERDEF])};
  std::ranges::copy_if(image.dynamic, std::back_inserter(dynamic.entries), [](const Dynamic& entry) {
    return contains(std::array<Word, 6>{DT_NEEDED, DT_SONAME, DT_RPATH, DT_RUNPATH, DT_AUXILIARY, DT_FILTER},
                    entry.tag);
  });
  const std::size_t needs = count_version_needs(dynamic.needs, image.format);
  std::vector<Definition> exports = partition_symbols(reader, tables, dynamic, elf_info);
  NameReader names(reader, tables[DT_STRTAB], 2 * kMiB);
  copy_strings(dynamic, image.format, names);
  const auto copied_name = [&](Word offset) { return string_at(dynamic.strings, offset); };
  hash_exports(std::move(exports), defined_versions(dynamic.definitions, image.format, copied_name), names, elf_info);
  for (const Dynamic& entry : dynamic.entries) {
    if (entry.tag == DT_AUXILIARY) elf_info.auxiliaries.emplace_back(copied_name(entry.value));
    if (entry.tag == DT_FILTER) elf_info.filters.emplace_back(copied_name(entry.value));
  }
  const auto binary = parse_with_lief(build_skeleton(image, dynamic), Symbols::read);
  if (!binary) throw corrupt_elf("cannot parse the dynamic section");
  read_names(*binary, elf_info.linkage);
  read_versions_and_imports(*binary, elf_info);
  const auto needed = static_cast<std::size_t>(std::ranges::count(image.dynamic, Word{DT_NEEDED}, &Dynamic::tag));
  if (elf_info.linkage.needed.size() != needed || elf_info.version_needs.size() != needs ||
      binary->dynamic_symbols().size() != dynamic.imports.size()) {
    throw corrupt_elf("the dynamic section, symbol table and version tables are inconsistent");
  }
}

}  // namespace wheelfix::elf
