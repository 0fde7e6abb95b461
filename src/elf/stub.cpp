// A stub's code calls the kernel itself. So it imports nothing, needs no relocation, and suits any C library.
//
//     texts      the message's two parts. A text is its length in four bytes, and then its bytes
//     report     writes the first part, the name and the second part; raises SIGABRT; exits if that returns
//     functions  each puts the address of the text behind it, its own name, in a register, and jumps to `report`
#include "wheelfix/elf/stub.hpp"

#include <set>

#include "wheelfix/elf/image.hpp"
#include "wheelfix/elf/small_library.hpp"
#include "wheelfix/elf/tables.hpp"
#include "wheelfix/io/limits.hpp"

namespace wheelfix::elf {
namespace {

/// A symbol survives every tool that a stub may meet, which a note or a section does not.
constexpr std::string_view kMarker = "__wheelfix_stub";

void add_word(Bytes& code, Word value) {
  code.resize(code.size() + 4);
  store(code, code.size() - 4, 4, value & 0xFFFFFFFFU);
}

void add_bytes(Bytes& code, std::initializer_list<std::uint8_t> bytes) { code.insert(code.end(), bytes); }

void add_words(Bytes& code, std::initializer_list<Word> words) {
  for (const Word word : words) add_word(code, word);
}

/// Returns where it lies.
Word add_text(Bytes& code, std::string_view text) {
  const Word start = code.size();
  add_word(code, text.size());
  append(code, as_bytes(text));
  code.resize(align_up(code.size(), 4));
  return start;
}

namespace x86_64 {

/// The last field of an instruction, which counts from that instruction's end.
void add_distance(Bytes& code, Word target) { add_word(code, target - (code.size() + 4)); }

void add_system_call(Bytes& code, std::uint8_t number) {
  add_bytes(code, {0xB8, number, 0, 0, 0, 0x0F, 0x05});  // mov eax, number; syscall
}

void add_report(Bytes& code, Word before, Word after) {
  const auto write_text_at_rsi = [&] {
    add_bytes(code, {0x8B, 0x16, 0x48, 0x83, 0xC6, 4, 0xBF, 2, 0, 0, 0});  // mov edx, [rsi]; add rsi, 4; mov edi, 2
    add_system_call(code, 1);
  };
  const auto write_text = [&](Word text) {
    add_bytes(code, {0x48, 0x8D, 0x35});  // lea rsi, [text]
    add_distance(code, text);
    write_text_at_rsi();
  };
  write_text(before);
  add_bytes(code, {0x4C, 0x89, 0xC6});  // mov rsi, r8
  write_text_at_rsi();
  write_text(after);
  add_system_call(code, 39);                        // getpid
  add_bytes(code, {0x89, 0xC7});                    // mov edi, eax
  add_system_call(code, 186);                       // gettid
  add_bytes(code, {0x89, 0xC6, 0xBA, 6, 0, 0, 0});  // mov esi, eax; mov edx, SIGABRT
  add_system_call(code, 234);                       // tgkill
  add_bytes(code, {0xBF, 134, 0, 0, 0});            // mov edi, 128 + SIGABRT
  add_system_call(code, 231);                       // exit_group
}

void add_entry(Bytes& code, Word report) {
  add_bytes(code, {0x4C, 0x8D, 0x05, 5, 0, 0, 0, 0xE9});  // lea r8, [name]; jmp report
  add_distance(code, report);
}

}  // namespace x86_64

namespace aarch64 {

constexpr Word move(Word to, Word value) { return 0xD2800000 | (value << 5U) | to; }

void add_system_call(Bytes& code, Word number) { add_words(code, {move(8, number), 0xD4000001}); }  // svc 0

void add_report(Bytes& code, Word before, Word after) {
  const auto write_text_at_x1 = [&] {
    add_words(code, {0xB8404422, move(0, 2)});  // ldr w2, [x1], 4
    add_system_call(code, 64);
  };
  const auto write_text = [&](Word text) {
    add_word(code, 0x10000001 | ((((text - code.size()) >> 2U) & 0x7FFFFU) << 5U));  // adr x1, text
    write_text_at_x1();
  };
  write_text(before);
  add_word(code, 0xAA0903E1);  // mov x1, x9
  write_text_at_x1();
  write_text(after);
  add_system_call(code, 178);    // gettid
  add_word(code, 0xAA0003E1);    // mov x1, x0
  add_system_call(code, 172);    // getpid
  add_word(code, move(2, 6));    // SIGABRT
  add_system_call(code, 131);    // tgkill
  add_word(code, move(0, 134));  // 128 + SIGABRT
  add_system_call(code, 94);     // exit_group
}

void add_entry(Bytes& code, Word report) {
  add_word(code, 0x10000049);                                                  // adr x9, name
  add_word(code, 0x14000000 | (((report - code.size()) >> 2U) & 0x3FFFFFFU));  // b report
}

}  // namespace aarch64

/// Whether `code` starts with a function that does nothing but return, compiled with or without optimisation.
bool is_empty_function(std::string_view code, Word machine) {
  const auto take = [&](std::string_view instruction) {
    if (!code.starts_with(instruction)) return false;
    code.remove_prefix(instruction.size());
    return true;
  };
  if (machine == EM_AARCH64) {
    take("\x5f\x24\x03\xd5");         // bti c
    take("\x1f\x20\x03\xd5");         // nop
    return take("\xc0\x03\x5f\xd6");  // ret
  }
  take("\xf3\x0f\x1e\xfa");        // endbr64
  if (take("\x55\x48\x89\xe5")) {  // push rbp; mov rbp, rsp
    take("\x90");                  // nop
    return take("\x5d\xc3");       // pop rbp; ret
  }
  return machine == EM_X86_64 && (take("\xc3") || take("\xf3\xc3"));  // ret
}

}  // namespace

bool can_have_stub(const ElfInfo& elf_info) {
  const bool is_known = elf_info.machine.code == EM_X86_64 || elf_info.machine.code == EM_AARCH64;
  return is_known && elf_info.machine.format == Format{} && elf_info.dynamic && !elf_info.program;
}

Bytes make_stub(const ElfInfo& original, const ExportTable& table, const StubMessage& message) {
  const bool is_arm = original.machine.code == EM_AARCH64;
  Definitions stub{table.versions};
  Bytes& code = stub.code;
  const Word before = add_text(code, message.before);
  const Word after = add_text(code, message.after);
  const Word report = code.size();
  (is_arm ? aarch64::add_report : x86_64::add_report)(code, before, after);
  code.resize(align_up(code.size(), 4));

  std::vector<Export> functions = table.exports;
  functions.push_back({std::string(kMarker)});
  for (const Export& function : functions) {
    stub.functions.push_back({function, code.size()});
    (is_arm ? aarch64::add_entry : x86_64::add_entry)(code, report);
    add_text(code, printable(function.name));
  }
  limits::kElfTable.enforce(code.size());  // which is as far as a branch of aarch64 reaches

  // Other files may rely on what the library loads, or on the search path that it hands down.
  Linkage linkage = original.linkage;
  extend(linkage.needed, original.filters);
  return make_library(original, linkage, std::move(stub));
}

bool is_stub(const ElfInfo& elf_info) { return elf_info.exports.provides(kMarker); }

bool is_link_time_stub(const Content& content) {
  // A real library may have an empty hook or two, and glibc has many versions of one placeholder.
  constexpr std::size_t kFewestFunctions = 3;
  if (content.size() > kMiB) return false;
  if (mentions(content, "running using the stub version of")) return true;  // as NVIDIA's print
  const auto reader = content.open();
  const Image image = read_image(*reader);
  std::set<Word> empty_names;
  bool has_code = false;
  for_each_symbol(*reader, image.format, Tables(*reader, image)[DT_SYMTAB], [&](Word, const Symbol& symbol) {
    const Word type = ELF64_ST_TYPE(symbol.info);
    if (has_code || symbol.section == SHN_UNDEF || (type != STT_FUNC && type != STT_GNU_IFUNC)) return;
    if (symbol.value == image.tag(DT_INIT) || symbol.value == image.tag(DT_FINI)) return;
    const Range code = image.mapped_at(symbol.value);
    has_code =
        !is_empty_function(as_text(reader->read({code.offset, std::min<Word>(code.size, 16)})), image.header.machine);
    empty_names.insert(symbol.name);
  });
  return !has_code && empty_names.size() >= kFewestFunctions && !has_constructors(content);
}

bool has_constructors(const Content& content) {
  const Image image = read_image(*content.open());
  const Word count = image.tag(DT_INIT_ARRAYSZ).value_or(0) / image.format.word();
  const std::optional<Word> init = image.tag(DT_INIT);
  if (!init) return count != 0;
  // The compiler's start files bring `.init`, and one entry of the array. Old linkers have `.ctors` instead.
  const std::optional<std::size_t> usual = image.section_index(".init");
  return count != 1 || !usual || image.sections[*usual].address != *init;
}

}  // namespace wheelfix::elf
