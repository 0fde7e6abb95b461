// The code makes its own system calls, so it imports nothing, needs no relocation, and works with any C library.
//
//     data       the message's two parts, and the distance to a writable flag that says whether it has been printed.
//                A text is its length in four bytes, then its bytes and a NUL
//     print      writes the first part, the function's name and the second part to standard error
//     abort      prints, and raises SIGABRT
//     fail       prints unless the flag is set, sets the flag, and returns the error code
//     functions  each is followed by a text: its own name, which it passes to `abort` or `fail`, or an error string
#include "elf/stub_code.hpp"

#include "wheelfix/elf/image.hpp"
#include "wheelfix/io/limits.hpp"

namespace wheelfix::elf {
namespace {

/// Where the parts that all functions share are in the code.
struct SharedCode {
  Word message_start = 0;
  Word message_end = 0;
  Word flag_distance = 0;
  Word abort = 0;
  Word fail = 0;
};

void add_word(Bytes& code, Word value) {
  code.resize(code.size() + 4);
  store(code, code.size() - 4, 4, value & 0xFFFFFFFFU);
}

/// Returns its offset.
Word add_text(Bytes& code, const std::string& text) {
  const Word start = code.size();
  add_word(code, text.size());
  append(code, as_bytes(text + '\0'));
  code.resize(align_up(code.size(), 4));
  return start;
}

// On x86-64, r8 holds the function's name and r9 its result.
namespace x86_64 {

void add(Bytes& code, std::initializer_list<std::uint8_t> bytes) { code.insert(code.end(), bytes); }

/// Adds an instruction that ends with the distance from its own end to `target`.
void add_relative(Bytes& code, std::initializer_list<std::uint8_t> opcode, Word target) {
  add(code, opcode);
  add_word(code, target - (code.size() + 4));
}

void add_system_call(Bytes& code, std::uint8_t number) {
  add(code, {0xB8, number, 0, 0, 0, 0x0F, 0x05});  // mov eax, number; syscall
}

void add_shared_code(Bytes& code, SharedCode& shared) {
  const auto write_text_at_rsi = [&] {
    add(code, {0x8B, 0x16, 0x48, 0x83, 0xC6, 4, 0xBF, 2, 0, 0, 0});  // mov edx, [rsi]; add rsi, 4; mov edi, 2
    add_system_call(code, 1);
  };
  const Word print = code.size();
  add_relative(code, {0x48, 0x8D, 0x35}, shared.message_start);  // lea rsi, [text]
  write_text_at_rsi();
  add(code, {0x4C, 0x89, 0xC6});  // mov rsi, r8
  write_text_at_rsi();
  add_relative(code, {0x48, 0x8D, 0x35}, shared.message_end);
  write_text_at_rsi();
  add(code, {0xC3});  // ret

  shared.abort = code.size();
  add_relative(code, {0xE8}, print);          // call print
  add_system_call(code, 39);                  // getpid
  add(code, {0x89, 0xC7});                    // mov edi, eax
  add_system_call(code, 186);                 // gettid
  add(code, {0x89, 0xC6, 0xBA, 6, 0, 0, 0});  // mov esi, eax; mov edx, SIGABRT
  add_system_call(code, 234);                 // tgkill
  add(code, {0xBF, 134, 0, 0, 0});            // mov edi, 128 + SIGABRT
  add_system_call(code, 231);                 // exit_group

  shared.fail = code.size();
  add_relative(code, {0x48, 0x8D, 0x05}, shared.flag_distance);  // lea rax, [distance]
  add(code, {0x8B, 0x08, 0xB2, 1, 0x86, 0x14, 0x08});            // mov ecx, [rax]; mov dl, 1; xchg [rax + rcx], dl
  add(code, {0x84, 0xD2, 0x75, 5});                              // test dl, dl; jnz over the call
  add_relative(code, {0xE8}, print);
  add(code, {0x4C, 0x89, 0xC8, 0xC3});  // mov rax, r9; ret
}

void add_function(Bytes& code, const Response& response, const SharedCode& shared) {
  const auto value = static_cast<std::uint32_t>(response.value);
  switch (response.kind) {
    case Response::Kind::abort:
    case Response::Kind::fail:
      add(code, {0x49, 0xC7, 0xC1});  // mov r9, value
      add_word(code, value);
      add(code, {0x4C, 0x8D, 0x05, 5, 0, 0, 0});  // lea r8, [text]
      return add_relative(code, {0xE9}, response.kind == Response::Kind::fail ? shared.fail : shared.abort);
    case Response::Kind::fail_silently:
      add(code, {0x48, 0xC7, 0xC0});  // mov rax, value
      add_word(code, value);
      return add(code, {0xC3});
    case Response::Kind::return_text:
      return add(code, {0x48, 0x8D, 0x05, 5, 0, 0, 0, 0xC3});  // lea rax, [text + 4]; ret
    case Response::Kind::store_text:
      add(code, {0x48, 0x8D, 0x05, 15, 0, 0, 0});                // lea rax, [text + 4]
      add(code, {0x48, 0x85, 0xF6, 0x74, 3, 0x48, 0x89, 0x06});  // test rsi, rsi; jz over; mov [rsi], rax
      return add(code, {0x31, 0xC0, 0xC3});                      // xor eax, eax; ret
    case Response::Kind::clear_buffer:
      return add(code, {0x48, 0x85, 0xF6, 0x74, 3, 0xC6, 0x07, 0, 0xC3});  // test rsi, rsi; jz over; mov [rdi], 0; ret
  }
}

}  // namespace x86_64

// On aarch64, x9 holds the function's name, x10 its result and x11 its return address.
namespace aarch64 {

constexpr Word kReturn = 0xD65F03C0;

void add(Bytes& code, std::initializer_list<Word> instructions) {
  for (const Word instruction : instructions) add_word(code, instruction);
}

constexpr Word move(Word to, Word value) { return 0xD2800000 | (value << 5U) | to; }

/// `adr`, for a distance that is a multiple of four.
constexpr Word address(Word to, Word distance) { return 0x10000000 | (((distance >> 2U) & 0x7FFFFU) << 5U) | to; }

void add_branch(Bytes& code, Word opcode, Word target) {
  add_word(code, opcode | (((target - code.size()) >> 2U) & 0x3FFFFFFU));
}

void add_system_call(Bytes& code, Word number) { add(code, {move(8, number), 0xD4000001}); }  // svc 0

void add_signed_value(Bytes& code, Word to, std::int32_t value) {
  const auto bits = static_cast<std::uint32_t>(value);
  // mov, movk and sxtw
  add(code, {move(to, bits & 0xFFFFU), 0xF2A00000 | (Word{bits >> 16U} << 5U) | to, 0x93407C00 | (to << 5U) | to});
}

void add_shared_code(Bytes& code, SharedCode& shared) {
  constexpr Word kCall = 0x94000000;
  const auto write_text_at_x1 = [&] {
    add(code, {0xB8404422, move(0, 2)});  // ldr w2, [x1], 4
    add_system_call(code, 64);
  };
  const Word print = code.size();
  add_word(code, address(1, shared.message_start - code.size()));
  write_text_at_x1();
  add_word(code, 0xAA0903E1);  // mov x1, x9
  write_text_at_x1();
  add_word(code, address(1, shared.message_end - code.size()));
  write_text_at_x1();
  add_word(code, kReturn);

  shared.abort = code.size();
  add_branch(code, kCall, print);
  add_system_call(code, 178);    // gettid
  add_word(code, 0xAA0003E1);    // mov x1, x0
  add_system_call(code, 172);    // getpid
  add_word(code, move(2, 6));    // SIGABRT
  add_system_call(code, 131);    // tgkill
  add_word(code, move(0, 134));  // 128 + SIGABRT
  add_system_call(code, 94);     // exit_group

  shared.fail = code.size();
  add_word(code, 0xAA1E03EB);  // mov x11, x30
  add_word(code, address(0, shared.flag_distance - code.size()));
  add(code, {0xB9400001, 0x38616802});              // ldr w1, [x0]; ldrb w2, [x0, x1]
  add(code, {0x35000082, move(2, 1), 0x38216802});  // cbnz w2, over the call; strb w2, [x0, x1]
  add_branch(code, kCall, print);
  add(code, {0xAA0A03E0, 0xAA0B03FE, kReturn});  // mov x0, x10; mov x30, x11
}

void add_function(Bytes& code, const Response& response, const SharedCode& shared) {
  switch (response.kind) {
    case Response::Kind::abort:
    case Response::Kind::fail:
      add_signed_value(code, 10, response.value);
      add_word(code, address(9, 8));
      return add_branch(code, 0x14000000, response.kind == Response::Kind::fail ? shared.fail : shared.abort);
    case Response::Kind::fail_silently:
      add_signed_value(code, 0, response.value);
      return add_word(code, kReturn);
    case Response::Kind::return_text:
      return add(code, {address(0, 12), kReturn});
    case Response::Kind::store_text:
      return add(code, {address(9, 24), 0xB4000041, 0xF9000029, move(0, 0), kReturn});  // cbz x1, over; str x9, [x1]
    case Response::Kind::clear_buffer:
      return add(code, {0xB4000041, 0x3900001F, kReturn});  // cbz x1, over; strb wzr, [x0]
  }
}

}  // namespace aarch64
}  // namespace

Definitions generate_functions(Word machine, const StubContents& contents) {
  const bool is_arm = machine == EM_AARCH64;
  Definitions definitions{contents.table.versions};
  Bytes& code = definitions.code;
  SharedCode shared;
  shared.message_start = add_text(code, contents.message_start);
  shared.message_end = add_text(code, contents.message_end);
  definitions.flag_distance = shared.flag_distance = code.size();
  add_word(code, 0);
  (is_arm ? aarch64::add_shared_code : x86_64::add_shared_code)(code, shared);
  code.resize(align_up(code.size(), 4));

  for (const Export& function : contents.table.exports) {
    const Response response = contents.respond(function.name);
    definitions.functions.push_back({function, code.size()});
    (is_arm ? aarch64::add_function : x86_64::add_function)(code, response, shared);
    add_text(code, response.text.empty() ? printable(function.name) : response.text);
  }
  limits::kElfTable.enforce(code.size());  // an aarch64 branch reaches no further
  return definitions;
}

}  // namespace wheelfix::elf
