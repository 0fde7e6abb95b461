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

/// The dynamic linking tables, in the file's own class and byte order.
struct DynamicTables {
  Bytes strings;
  Bytes needs;
  Bytes definitions;
  std::vector<Symbol> imports{Symbol{}};
  Bytes import_versions = Bytes(2);
};

/// Reads names from the string table, validating each and limiting their total size. LIEF silently skips an invalid
/// string, and a malicious file could refer to one long string a million times.
class NameReader {
 public:
  explicit NameReader(const Bytes& strings) : strings_(strings) {}
  std::string_view at(Word offset) {
    const std::string_view name = string_at(strings_, offset);
    limits::kElfTable.enforce(total_ += name.size());
    return name;
  }

 private:
  const Bytes& strings_;
  Word total_ = 0;
};

std::map<Word, std::string_view> defined_versions(const DynamicTables& dynamic, Format format, NameReader& names) {
  std::map<Word, std::string_view> versions;
  if (dynamic.definitions.empty()) return versions;
  for (const VersionRecord& record : walk_versions(dynamic.definitions, DT_VERDEF, format)) {
    const auto field = [&](Word at, unsigned width) { return load(dynamic.definitions, at, width, format.order); };
    for (const Word auxiliary : record.auxiliaries) {
      const std::string_view name = names.at(field(auxiliary, 4));
      versions.emplace(field(record.offset + 4, 2), (field(record.offset + 2, 2) & VER_FLG_BASE) != 0 ? "" : name);
    }
  }
  return versions;
}

/// Validates the names in the DT_VERNEED table, and returns the number of version requirements.
std::size_t validate_version_needs(const DynamicTables& dynamic, Format format, NameReader& names) {
  std::size_t count = 0;
  if (dynamic.needs.empty()) return count;
  for (const VersionRecord& record : walk_versions(dynamic.needs, DT_VERNEED, format)) {
    for (const Word auxiliary : record.auxiliaries) {
      names.at(load(dynamic.needs, record.offset + 4, 4, format.order));
      names.at(load(dynamic.needs, auxiliary + 8, 4, format.order));
      ++count;
    }
  }
  return count;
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

/// Hashes the exports into `elf_info`, and collects the imports in `dynamic`.
void partition_symbols(Reader& reader, const Tables& tables, DynamicTables& dynamic, NameReader& names,
                       ElfInfo& elf_info) {
  const Format format = elf_info.machine.format;
  const auto defined = defined_versions(dynamic, format, names);
  const Bytes versions = read_table(reader, tables[DT_VERSYM]);
  const Range table = tables[DT_SYMTAB];
  limits::kElfTable.enforce(table.size);
  for_each_symbol(reader, format, table, [&](Word index, const Symbol& symbol) {
    if (index == 0 || ELF64_ST_BIND(symbol.info) == STB_LOCAL) return;
    const Word version = versions.empty() ? 1 : load(versions, 2 * index, 2, format.order) & kVersionIndex;
    const std::string_view name = names.at(symbol.name);
    if (symbol.section != SHN_UNDEF) {
      elf_info.exports.add(name, defined.contains(version) ? defined.at(version) : "");
      record_export(name, elf_info);
    }
    if (symbol.section != SHN_UNDEF && (!elf_info.program || ELF64_ST_TYPE(symbol.info) != STT_OBJECT)) return;
    dynamic.imports.push_back(symbol);
    limits::kImports.enforce(dynamic.imports.size());
    dynamic.import_versions.resize(2 * dynamic.imports.size());
    store(dynamic.import_versions, dynamic.import_versions.size() - 2, 2, version, format.order);
  });
  elf_info.exports.seal();
}

Bytes build_skeleton(const Image& original, const DynamicTables& dynamic, NameReader& names) {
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
  for (const Dynamic& entry : original.dynamic) {
    if (entry.tag != DT_NEEDED && entry.tag != DT_SONAME && entry.tag != DT_RPATH && entry.tag != DT_RUNPATH) continue;
    names.at(entry.value);
    image.dynamic.push_back(entry);
  }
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
  for (const auto& requirement : binary.symbols_version_requirement()) {
    for (const auto& need : requirement.auxiliary_symbols()) {
      elf_info.version_needs.push_back({requirement.name(), need.name(), (need.flags() & VER_FLG_WEAK) != 0});
      needs[need.other() & kVersionIndex] = elf_info.version_needs.back();
    }
  }
  Word total = 0;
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
  const DynamicTables dynamic{read_table(*reader, tables[DT_STRTAB]), {}, read_table(*reader, tables[DT_VERDEF])};
  const Bytes versions = read_table(*reader, tables[DT_VERSYM]);
  NameReader names(dynamic.strings);
  const auto defined = defined_versions(dynamic, image.format, names);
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
  DynamicTables dynamic{read_table(reader, tables[DT_STRTAB]), read_table(reader, tables[DT_VERNEED]),
                        read_table(reader, tables[DT_VERDEF])};
  NameReader names(dynamic.strings);
  for (const Dynamic& entry : image.dynamic) {
    if (entry.tag == DT_AUXILIARY) elf_info.auxiliaries.emplace_back(names.at(entry.value));
    if (entry.tag == DT_FILTER) elf_info.filters.emplace_back(names.at(entry.value));
  }
  const std::size_t needs = validate_version_needs(dynamic, image.format, names);
  partition_symbols(reader, tables, dynamic, names, elf_info);
  const auto binary = parse_with_lief(build_skeleton(image, dynamic, names), Symbols::read);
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
