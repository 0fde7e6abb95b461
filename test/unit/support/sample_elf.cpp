#include "sample_elf.hpp"

#include <algorithm>
#include <map>

namespace wheelfix::test {
namespace {

using elf::Word;
using namespace std::string_view_literals;

constexpr std::string_view kStrings =
    "\0libsample.so\0libm.so.6\0libc.so.6\0GLIBC_2.2.5\0GLIBC_2.34\0cos\0dlopen\0f\0"sv;

Word string_offset(const std::string& text) { return kStrings.find('\0' + text + '\0') + 1; }

class Builder {
 public:
  explicit Builder(const SampleElf& sample)
      : sample_(sample),
        word_(sample.format.word()),
        header_size_(sample.format.wide ? 64 : 52),
        segment_size_(sample.format.wide ? 56 : 32),
        segment_count_((sample.program ? 4 : 2) + sample.spare_segments),
        file_(header_size_ + (segment_count_ * segment_size_)) {}

  Bytes run() {
    if (sample_.code_first) add_text(".text", SHT_PROGBITS, SHF_ALLOC | SHF_EXECINSTR, kSampleCode);
    if (sample_.program) add_text(".interp", SHT_PROGBITS, SHF_ALLOC, "/lib/ld.so\0"sv);
    add_tables();
    if (!sample_.code_first) add_text(".text", SHT_PROGBITS, SHF_ALLOC | SHF_EXECINSTR, kSampleCode);
    add_dynamic();
    const Word loaded = file_.size();
    for (const auto& [name, bytes] : sample_.extras) add_text(name, SHT_PROGBITS, 0, as_text(bytes));
    const Word section_table = sample_.section_headers ? add_section_headers() : 0;
    Bytes whole = std::exchange(file_, {});
    add_header(section_table);
    add_segments(loaded);
    std::ranges::copy(file_, whole.begin());
    return whole;
  }

 private:
  struct Part {
    std::string name;
    Word type, flags;
    Range range;
  };

  void put(unsigned width, std::initializer_list<Word> values) {
    for (const Word value : values) {
      file_.resize(file_.size() + width);
      store(file_, file_.size() - width, width, value, sample_.format.order);
    }
  }

  void add(const std::string& name, Word type, Word flags, const auto& write) {
    file_.resize(align_up(file_.size(), word_));
    const Word start = file_.size();
    write();
    ranges_[name] = {start, file_.size() - start};
    parts_.push_back({name, type, flags, ranges_[name]});
  }

  void add_text(const std::string& name, Word type, Word flags, std::string_view text) {
    add(name, type, flags, [&] { append(file_, as_bytes(text)); });
  }

  void put_symbol(Word name, Word info, Word section) {
    put(4, {name});
    if (!sample_.format.wide) put(4, {0, 0});
    put(1, {info, 0});
    put(2, {section});
    if (sample_.format.wide) put(8, {0, 0});
  }

  void put_need(const std::string& file, const std::string& version, Word index, Word next) {
    put(2, {1, 1});
    put(4, {string_offset(file), 16, next, 0});
    put(2, {0, index});
    put(4, {string_offset(version), 0});
  }

  void add_tables() {
    constexpr Word kFunction = ELF64_ST_INFO(STB_GLOBAL, STT_FUNC);
    add(".hash", SHT_HASH, SHF_ALLOC, [&] { put(4, {1, 4, 3, 0, 0, 1, 2}); });
    add(".dynsym", SHT_DYNSYM, SHF_ALLOC, [&] {
      put_symbol(0, 0, SHN_UNDEF);
      put_symbol(string_offset("cos"), kFunction, SHN_UNDEF);
      put_symbol(string_offset("dlopen"), kFunction, SHN_UNDEF);
      put_symbol(string_offset("f"), kFunction, SHN_ABS);
    });
    add_text(".dynstr", SHT_STRTAB, SHF_ALLOC, kStrings);
    add(".gnu.version", SHT_GNU_versym, SHF_ALLOC, [&] { put(2, {0, 2, 3, 1}); });
    add(".gnu.version_r", SHT_GNU_verneed, SHF_ALLOC, [&] {
      put_need("libm.so.6", "GLIBC_2.2.5", 2, 32);
      put_need("libc.so.6", "GLIBC_2.34", 3, 0);
    });
  }

  void add_dynamic() {
    add(".dynamic", SHT_DYNAMIC, SHF_ALLOC | SHF_WRITE, [&] {
      put(word_, {DT_NEEDED, string_offset("libm.so.6"), DT_NEEDED, string_offset("libc.so.6")});
      put(word_, {DT_SONAME, string_offset("libsample.so"), DT_HASH, ranges_[".hash"].offset});
      put(word_, {DT_SYMTAB, ranges_[".dynsym"].offset, DT_STRTAB, ranges_[".dynstr"].offset});
      put(word_, {DT_STRSZ, kStrings.size(), DT_VERSYM, ranges_[".gnu.version"].offset});
      put(word_, {DT_VERNEED, ranges_[".gnu.version_r"].offset, DT_VERNEEDNUM, 2, DT_NULL, 0});
    });
  }

  Word add_section_headers() {
    std::string names(1, '\0');
    for (const Part& part : parts_) names += part.name + '\0';
    add_text(".shstrtab", SHT_STRTAB, 0, names + ".shstrtab" + '\0');
    const Word start = align_up(file_.size(), word_);
    file_.resize(start + section_size());
    Word name = 1;
    for (const Part& part : parts_) {
      put(4, {std::exchange(name, name + part.name.size() + 1), part.type});
      put(word_, {part.flags, part.flags == 0 ? 0 : part.range.offset, part.range.offset, part.range.size});
      put(4, {0, 0});
      put(word_, {word_, 0});
    }
    return start;
  }

  [[nodiscard]] Word section_size() const { return sample_.format.wide ? 64 : 40; }

  void add_header(Word section_table) {
    const bool wide = sample_.format.wide;
    const bool little = sample_.format.order == std::endian::little;
    const Word intel = wide ? EM_X86_64 : EM_386;
    const Word power = wide ? EM_PPC64 : EM_PPC;
    const Word last_section = section_table == 0 ? 0 : parts_.size();
    put(1, {0x7F, 'E', 'L', 'F', wide ? 2U : 1U, little ? 1U : 2U, EV_CURRENT, 0, 0, 0, 0, 0, 0, 0, 0, 0});
    put(2, {sample_.program ? Word{ET_EXEC} : Word{ET_DYN}, little ? intel : power});
    put(4, {EV_CURRENT});
    put(word_, {0, header_size_, section_table});
    put(4, {0});
    put(2, {header_size_, segment_size_, segment_count_, section_size()});
    put(2, {section_table == 0 ? 0 : last_section + 1, last_section});
  }

  void put_segment(Word type, Word flags, Range range, Word align) {
    put(4, {type});
    if (sample_.format.wide) put(4, {flags});
    put(word_, {range.offset, range.offset, range.offset, range.size, range.size});
    if (!sample_.format.wide) put(4, {flags});
    put(word_, {align});
  }

  void add_segments(Word loaded) {
    if (sample_.program) {
      put_segment(PT_PHDR, PF_R, {header_size_, segment_count_ * segment_size_}, word_);
      put_segment(PT_INTERP, PF_R, ranges_[".interp"], 1);
    }
    put_segment(PT_LOAD, PF_R | PF_W | PF_X, {0, loaded}, 4096);
    put_segment(PT_DYNAMIC, PF_R | PF_W, ranges_[".dynamic"], word_);
  }

  const SampleElf& sample_;
  unsigned word_;
  Word header_size_;
  Word segment_size_;
  Word segment_count_;
  Bytes file_;
  std::vector<Part> parts_;
  std::map<std::string, Range> ranges_;
};

}  // namespace

Bytes SampleElf::build() const { return Builder(*this).run(); }

}  // namespace wheelfix::test
