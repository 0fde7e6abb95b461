#include "wheelfix/elf/small_library.hpp"

#include <map>
#include "elf/strings.hpp"
#include "wheelfix/elf/image.hpp"
#include "wheelfix/elf/tables.hpp"
#include "wheelfix/io/limits.hpp"

namespace wheelfix::elf {
namespace {

constexpr Word kLargestPage = 64 * kKiB;
constexpr Word kStringSection = 1;
constexpr Word kSymbolSection = 2;
constexpr Word kCodeSection = 4;
constexpr Word kHiddenVersion = 0x8000;

Bytes identification_for(const ElfInfo& like) {
  Bytes bytes(EI_NIDENT);
  std::ranges::copy(std::string_view(ELFMAG), bytes.begin());
  bytes[EI_CLASS] = like.machine.format.wide ? ELFCLASS64 : ELFCLASS32;
  bytes[EI_DATA] = like.machine.format.order == std::endian::little ? ELFDATA2LSB : ELFDATA2MSB;
  bytes[EI_VERSION] = EV_CURRENT;
  return bytes;
}

class Writer {
 public:
  Writer(const ElfInfo& like, Definitions definitions)
      : like_(like),
        format_(like.machine.format),
        image_{identification_for(like), format_},
        defined_(std::move(definitions)),
        bucket_count_((defined_.functions.size() / 2) + 1),
        file_(header_size() + (segment_count() * size_of<Segment>(format_))) {
    image_.sections.emplace_back();
    std::ranges::stable_sort(defined_.functions, {}, [&](const Function& function) { return bucket_of(function); });
  }

  Bytes write(const Linkage& linkage) && {
    for (const std::string& name : linkage.needed) image_.dynamic.push_back({DT_NEEDED, strings_.intern(name)});
    if (linkage.soname) image_.set_tag(DT_SONAME, strings_.intern(*linkage.soname));
    if (linkage.rpath) image_.set_tag(DT_RPATH, strings_.intern(*linkage.rpath));
    if (linkage.runpath) image_.set_tag(DT_RUNPATH, strings_.intern(*linkage.runpath));
    if (linkage.no_default_lib) image_.set_tag(DT_FLAGS_1, DF_1_NODEFLIB);
    if (!defined_.auxiliary.empty()) image_.set_tag(DT_AUXILIARY, strings_.intern(defined_.auxiliary));
    std::vector<Symbol> symbols{Symbol{}};
    for (const Function& function : defined_.functions)
      symbols.push_back(
          {strings_.add(function.symbol.name), ELF64_ST_INFO(STB_GLOBAL, STT_FUNC), 0, kCodeSection, function.entry});
    const Bytes versions = version_definitions(linkage.soname.value_or(""));

    add_table(DT_STRTAB, ".dynstr", {.type = SHT_STRTAB}, strings_.bytes());
    image_.set_tag(DT_STRSZ, strings_.bytes().size());
    const Word symbol_size = size_of<Symbol>(format_);
    add_table(DT_SYMTAB, ".dynsym", {.type = SHT_DYNSYM, .link = kStringSection, .info = 1, .entry_size = symbol_size},
              Bytes(symbols.size() * symbol_size));
    image_.set_tag(DT_SYMENT, symbol_size);
    add_table(DT_GNU_HASH, ".gnu.hash", {.type = SHT_GNU_HASH, .link = kSymbolSection}, hash_table());
    if (has_code()) add_code(symbols);
    if (!versions.empty()) {
      const Word count = defined_.versions.size() + 1;
      add_table(DT_VERSYM, ".gnu.version", {.type = SHT_GNU_versym, .link = kSymbolSection, .entry_size = 2},
                symbol_versions());
      add_table(DT_VERDEF, ".gnu.version_d", {.type = SHT_GNU_verdef, .link = kStringSection, .info = count}, versions);
      image_.set_tag(DT_VERDEFNUM, count);
    }
    return finish();
  }

 private:
  [[nodiscard]] bool has_code() const { return !defined_.code.empty(); }
  [[nodiscard]] Word header_size() const { return EI_NIDENT + size_of<Header>(format_); }
  [[nodiscard]] Word segment_count() const { return has_code() ? 4 : 3; }
  [[nodiscard]] Word bucket_of(const Function& function) const {
    return gnu_hash(function.symbol.name) % bucket_count_;
  }

  void put(Bytes& table, unsigned width, Word value) const {
    table.resize(table.size() + width);
    store(table, table.size() - width, width, value, format_.order);
  }

  /// Returns the GNU hash table. Its Bloom filter is one word, with one bit for each name.
  [[nodiscard]] Bytes hash_table() const {
    const std::vector<Function>& functions = defined_.functions;
    Bytes table;
    for (const Word field : {bucket_count_, Word{1}, Word{1}, Word{0}}) put(table, 4, field);
    Word filter = 0;
    for (const Function& function : functions)
      filter |= Word{1} << (gnu_hash(function.symbol.name) % (8 * format_.word()));
    put(table, format_.word(), filter);
    const Word buckets = table.size();
    table.resize(buckets + (4 * bucket_count_));
    for (std::size_t i = 0; i < functions.size(); ++i) {
      const Word bucket = bucket_of(functions[i]);
      const bool is_first = i == 0 || bucket_of(functions[i - 1]) != bucket;
      const bool is_last = i + 1 == functions.size() || bucket_of(functions[i + 1]) != bucket;
      if (is_first) store(table, buckets + (4 * bucket), 4, i + 1, format_.order);
      put(table, 4, (gnu_hash(functions[i].symbol.name) & ~1U) | (is_last ? 1U : 0U));
    }
    return table;
  }

  /// Returns the version definitions. The first names the file itself. Each is a 20-byte record and an 8-byte name.
  Bytes version_definitions(const std::string& soname) {
    if (defined_.versions.empty()) return {};
    Strings names{soname};
    extend(names, defined_.versions);
    Bytes table;
    for (Word i = 0; i < names.size(); ++i) {
      const Word flags = i == 0 ? VER_FLG_BASE : 0;
      const Word next = i + 1 == names.size() ? 0 : 28;
      for (const Word field : {Word{VER_DEF_CURRENT}, flags, i + 1, Word{1}}) put(table, 2, field);
      for (const Word field : {Word{sysv_hash(names[i])}, Word{20}, next, strings_.add(names[i]), Word{0}})
        put(table, 4, field);
    }
    return table;
  }

  [[nodiscard]] Bytes symbol_versions() const {
    std::map<std::string, Word> indexes{{"", VER_NDX_GLOBAL}};
    for (Word i = 0; i < defined_.versions.size(); ++i) indexes.emplace(defined_.versions[i], i + 2);
    Bytes table(2);
    for (const Function& function : defined_.functions)
      put(table, 2, indexes.at(function.symbol.version) | (function.symbol.is_default ? 0 : kHiddenVersion));
    return table;
  }

  /// Appends a section. If it is loaded, its address equals its offset.
  Section& add_section(const std::string& name, Section section, ByteView bytes) {
    file_.resize(align_up(file_.size(), 8));
    section.name = section_names_.intern(name);
    section.offset = file_.size();
    section.address = section.flags == 0 ? 0 : section.offset;
    section.size = bytes.size();
    section.align = format_.word();
    append(file_, bytes);
    return image_.sections.emplace_back(section);
  }

  void add_table(Word tag, const std::string& name, Section section, ByteView bytes) {
    section.flags = SHF_ALLOC;
    image_.set_tag(tag, add_section(name, section, bytes).address);
  }

  void add_code(std::vector<Symbol> symbols) {
    const Section code =
        add_section(".text", {.type = SHT_PROGBITS, .flags = SHF_ALLOC | SHF_EXECINSTR}, defined_.code);
    for (Symbol& symbol : std::span(symbols).subspan(1)) symbol.value += code.address;
    std::ranges::copy(encode(format_, symbols), &file_.at(image_.sections[kSymbolSection].offset));
  }

  /// Adds the dynamic table and the code's flag. Both are written to, so they are mapped apart from the code.
  std::vector<Segment> add_writable_sections() {
    const Word code_end = file_.size();
    const Word shift = has_code() ? kLargestPage : 0;
    image_.dynamic.push_back({DT_NULL, 0});
    const Section kind{.type = SHT_DYNAMIC,
                       .flags = SHF_ALLOC | SHF_WRITE,
                       .link = kStringSection,
                       .entry_size = size_of<Dynamic>(format_)};
    add_section(".dynamic", kind, encode(format_, image_.dynamic)).address += shift;
    const Section table = image_.sections.back();
    const auto from_table = [&](Word type, Word size, Word align) {
      return Segment{type, PF_R | PF_W, table.offset, table.address, table.address, size, size, align};
    };
    const Segment dynamic = from_table(PT_DYNAMIC, table.size, 8);
    const Segment stack{PT_GNU_STACK, PF_R | PF_W, 0, 0, 0, 0, 0, 16};
    if (!has_code()) return {{PT_LOAD, PF_R | PF_W, 0, 0, 0, file_.size(), file_.size(), kLargestPage}, dynamic, stack};

    const Word flag = add_section(".data", {.type = SHT_PROGBITS, .flags = SHF_ALLOC | SHF_WRITE}, Bytes(8)).address +=
        shift;
    const Word field = image_.sections[kCodeSection].offset + defined_.flag_distance;
    store(file_, field, 4, flag - field, format_.order);
    return {{PT_LOAD, PF_R | PF_X, 0, 0, 0, code_end, code_end, kLargestPage},
            from_table(PT_LOAD, file_.size() - table.offset, kLargestPage),
            dynamic,
            stack};
  }

  Bytes finish() {
    const std::vector<Segment> segments = add_writable_sections();
    section_names_.intern(".shstrtab");
    add_section(".shstrtab", {.type = SHT_STRTAB}, section_names_.bytes());
    file_.resize(align_up(file_.size(), 8));
    image_.header = {.type = ET_DYN,
                     .machine = like_.machine.code,
                     .version = EV_CURRENT,
                     .phoff = header_size(),
                     .shoff = file_.size(),
                     .flags = like_.flags,
                     .ehsize = header_size(),
                     .phentsize = size_of<Segment>(format_),
                     .phnum = segments.size(),
                     .shentsize = size_of<Section>(format_),
                     .shnum = image_.sections.size(),
                     .shstrndx = image_.sections.size() - 1};
    append(file_, encode(format_, image_.sections));
    Bytes front = image_.encode_header();
    append(front, encode(format_, segments));
    std::ranges::copy(front, file_.begin());
    return std::move(file_);
  }

  const ElfInfo& like_;
  Format format_;
  Image image_;
  Definitions defined_;
  Word bucket_count_;
  Bytes file_;
  StringTable strings_{Bytes(1)};
  StringTable section_names_{Bytes(1)};
};

}  // namespace

Bytes make_library(const ElfInfo& like, const Linkage& linkage, Definitions definitions) {
  return Writer(like, std::move(definitions)).write(linkage);
}

}  // namespace wheelfix::elf
