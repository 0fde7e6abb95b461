// The shape of x86-64 instructions. The encodings are those of GNU as.
#include "elf/x86.hpp"

#include "support/checks.hpp"

namespace wheelfix::test {
namespace {

TEST_CASE("an instruction's length and displacement are found") {
  struct Case {
    const char* text;
    Bytes code;
    std::size_t displacement;
    bool pc_relative;
  };
  const std::vector<Case> cases{
      {"ret", {0xC3}, 0, false},
      {"lea 1(%rip), %rax", {0x48, 0x8D, 0x05, 1, 0, 0, 0}, 3, true},
      {"mov 1, %eax", {0x8B, 0x04, 0x25, 1, 0, 0, 0}, 3, false},
      {"mov 8(%rbp), %eax", {0x8B, 0x45, 8}, 0, false},
      {"movw $2, 1(%rip)", {0x66, 0xC7, 0x05, 1, 0, 0, 0, 2, 0}, 3, true},
      {"testb $2, 1(%rip)", {0xF6, 0x05, 1, 0, 0, 0, 2}, 2, true},
      {"notl 1(%rip)", {0xF7, 0x15, 1, 0, 0, 0}, 2, true},
      {"movabs $1, %rax", {0x48, 0xB8, 1, 0, 0, 0, 0, 0, 0, 0}, 0, false},
      {"jne", {0x0F, 0x85, 1, 0, 0, 0}, 0, false},
      {"palignr $2, 1(%rip), %xmm0", {0x66, 0x0F, 0x3A, 0x0F, 0x05, 1, 0, 0, 0, 2}, 5, true},
      {"vzeroupper", {0xC5, 0xF8, 0x77}, 0, false},
      {"vpshufb 1(%rip), %ymm0, %ymm0", {0xC4, 0xE2, 0x7D, 0x00, 0x05, 1, 0, 0, 0}, 5, true},
      {"vmovups 1(%rip), %zmm0", {0x62, 0xF1, 0x7C, 0x48, 0x10, 0x05, 1, 0, 0, 0}, 6, true},
  };
  for (const Case& example : cases) {
    INFO(std::string(example.text));
    const elf::Instruction instruction = elf::decode_x86(example.code);
    CHECK(instruction.size == example.code.size());
    CHECK(instruction.displacement == example.displacement);
    CHECK(instruction.pc_relative == example.pc_relative);
  }
}

TEST_CASE("decoding gets on through bytes that are no instruction") {
  CHECK(elf::decode_x86(Bytes(100, 0x66)).size == elf::kLongestInstruction);
  CHECK(elf::decode_x86(Bytes{0x48, 0x8D}).size == 3);
}

}  // namespace
}  // namespace wheelfix::test
