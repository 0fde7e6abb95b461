#include "elf/x86.hpp"

#include <algorithm>

namespace wheelfix::elf {
namespace {

// What follows each opcode:
//   .  nothing                    m  ModRM                        p  a prefix byte
//   1  1 byte; likewise 2 and 3   B  ModRM and 1 byte             r  a REX prefix
//   4  4 bytes, or 2 after 0x66   Z  ModRM and as for 4           j  4 bytes
//   v  as for 4, or 8 with REX.W  t  ModRM, and more for `test`   a  an address of 8 bytes, or 4 after 0x67
constexpr std::string_view kOneByteOpcodes =
    "mmmm14..mmmm14.."   // 00
    "mmmm14..mmmm14.."   // 10
    "mmmm14p.mmmm14p."   // 20
    "mmmm14p.mmmm14p."   // 30
    "rrrrrrrrrrrrrrrr"   // 40
    "................"   // 50
    "...mpppp4Z1B...."   // 60
    "1111111111111111"   // 70
    "BZ.Bmmmmmmmmmmmm"   // 80
    "................"   // 90
    "aaaa....14......"   // A0
    "11111111vvvvvvvv"   // B0
    "BB2...BZ3.2..1.."   // C0
    "mmmm....mmmmmmmm"   // D0
    "11111111jj.1...."   // E0
    "p.pp..tt......mm";  // F0
constexpr std::string_view kTwoByteOpcodes =
    "mmmm.........m.B"   // 00
    "mmmmmmmmmmmmmmmm"   // 10
    "mmmm....mmmmmmmm"   // 20
    "................"   // 30
    "mmmmmmmmmmmmmmmm"   // 40
    "mmmmmmmmmmmmmmmm"   // 50
    "mmmmmmmmmmmmmmmm"   // 60
    "BBBBmmm.mm..mmmm"   // 70
    "jjjjjjjjjjjjjjjj"   // 80
    "mmmmmmmmmmmmmmmm"   // 90
    "...mBmmm...mBmmm"   // A0
    "mmmmmmmmmmBmmmmm"   // B0
    "mmBmBBBm........"   // C0
    "mmmmmmmmmmmmmmmm"   // D0
    "mmmmmmmmmmmmmmmm"   // E0
    "mmmmmmmmmmmmmmmm";  // F0

class Decoder {
 public:
  explicit Decoder(ByteView code) : code_(code) {}

  Instruction run() {
    const std::uint8_t opcode = skip_prefixes();
    const char form = form_of(opcode);
    Instruction instruction;
    std::uint8_t modrm = 0;
    if (form == 'm' || form == 'B' || form == 'Z' || form == 't') {
      modrm = next();
      skip_address(modrm, instruction);
    }
    instruction.immediate = at_;
    instruction.size = at_ + immediate_size(form, opcode, modrm);
    return instruction;
  }

 private:
  std::uint8_t next() { return ++at_ <= code_.size() ? code_[at_ - 1] : 0; }

  /// Returns the first byte that is not a prefix.
  std::uint8_t skip_prefixes() {
    while (true) {
      const std::uint8_t byte = next();
      const char form = kOneByteOpcodes[byte];
      if ((form != 'p' && form != 'r') || at_ == kLongestInstruction) return byte;
      wide_ = form == 'r' && (byte & 8U) != 0;
      short_operand_ = short_operand_ || byte == 0x66;
      short_address_ = short_address_ || byte == 0x67;
    }
  }

  /// Reads the rest of the opcode, and returns its letter from the tables above.
  char form_of(std::uint8_t first) {
    if (first == 0x0F) {
      const std::uint8_t second = next();
      if (second == 0x38 || second == 0x3A) return form_in_map(second == 0x38 ? 2 : 3);
      return kTwoByteOpcodes[second];
    }
    if (first == 0xC5) {  // VEX, in two bytes
      ++at_;
      return form_in_map(1);
    }
    // AMD's XOP shares its first byte with `pop`.
    const bool xop = first == 0x8F && at_ < code_.size() && (code_[at_] & 0x18U) != 0;
    if (first != 0xC4 && first != 0x62 && !xop) return kOneByteOpcodes[first];
    const bool evex = first == 0x62;
    const unsigned map = next() & (evex ? 0x07U : 0x1FU);
    at_ += evex ? 2 : 1;
    return form_in_map(map);
  }

  char form_in_map(unsigned map) {
    const std::uint8_t opcode = next();
    if (map == 1) return kTwoByteOpcodes[opcode];
    if (map == 10) return 'Z';
    return map == 3 || map == 8 ? 'B' : 'm';
  }

  void skip_address(std::uint8_t modrm, Instruction& instruction) {
    const unsigned mode = modrm >> 6U;
    if (mode == 3) return;
    const bool has_index = (modrm & 7U) == 4;
    const unsigned base = (has_index ? next() : modrm) & 7U;
    if (mode == 1) ++at_;
    if (mode == 2 || (mode == 0 && base == 5)) {
      instruction.displacement = at_;
      instruction.pc_relative = mode == 0 && !has_index;
      at_ += 4;
    }
  }

  [[nodiscard]] std::size_t immediate_size(char form, std::uint8_t opcode, std::uint8_t modrm) const {
    const std::size_t operand = short_operand_ && !wide_ ? 2 : 4;
    switch (form) {
      case '1':
      case 'B':
        return 1;
      case '2':
        return 2;
      case '3':
        return 3;
      case '4':
      case 'Z':
        return operand;
      case 'j':
        return 4;
      case 'v':
        return wide_ ? 8 : operand;
      case 'a':
        return short_address_ ? 4 : 8;
      case 't':
        if ((modrm & 0x30U) != 0) return 0;
        return opcode == 0xF6 ? 1 : operand;
      default:
        return 0;
    }
  }

  ByteView code_;
  std::size_t at_ = 0;
  bool wide_ = false;
  bool short_operand_ = false;
  bool short_address_ = false;
};

}  // namespace

Instruction decode_x86(ByteView code) { return Decoder(code).run(); }

}  // namespace wheelfix::elf
