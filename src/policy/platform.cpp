#include "wheelfix/policy/platform.hpp"

#include <fmt/format.h>
#include <map>

namespace wheelfix::policy {

std::string_view name_of(Libc libc) {
  if (libc == Libc::android) return "android";
  return libc == Libc::glibc ? "glibc" : "musl";
}

std::optional<Tag> Tag::parse(std::string_view text) {
  static const std::map<std::string, unsigned> kLegacy{{"manylinux1", 5}, {"manylinux2010", 12}, {"manylinux2014", 17}};
  const Strings fields = split(text, "_");
  const auto number = [&](std::size_t i) { return static_cast<unsigned>(parse_number(fields[i]).value_or(0)); };
  const auto arch_from = [&](std::ptrdiff_t i) { return join({fields.begin() + i, fields.end()}, "_"); };
  if (fields.size() < 2) return std::nullopt;
  if (fields[0] == "linux") return Tag{std::nullopt, 0, 0, arch_from(1)};
  if (kLegacy.contains(fields[0])) return Tag{Libc::glibc, 2, kLegacy.at(fields[0]), arch_from(1)};
  if (fields.size() < 3 || number(1) == 0) return std::nullopt;
  if (fields[0] == "android")
    return Tag{Libc::android, number(1), 0, arch_from(2) == "arm64_v8a" ? "aarch64" : arch_from(2)};
  if (fields.size() < 4 || !parse_number(fields[2]) || (fields[0] != "manylinux" && fields[0] != "musllinux"))
    return std::nullopt;
  return Tag{fields[0] == "manylinux" ? Libc::glibc : Libc::musl, number(1), number(2), arch_from(3)};
}

std::string arch_of(const elf::Facts& facts) {
  const auto& [format, code] = facts.machine;
  const bool little = format.order == std::endian::little;
  const bool hard_float =
      (facts.flags & EF_ARM_EABIMASK) == EF_ARM_EABI_VER5 && (facts.flags & EF_ARM_ABI_FLOAT_HARD) != 0;
  if (code == EM_X86_64 && format.wide) return "x86_64";
  if (code == EM_386) return "i686";
  if (code == EM_AARCH64 && format.wide && little) return "aarch64";
  if (code == EM_ARM && little && hard_float) return "armv7l";
  if (code == EM_PPC64) return little ? "ppc64le" : "ppc64";
  if (code == EM_S390 && format.wide) return "s390x";
  if (code == EM_RISCV && format.wide) return "riscv64";
  if (code == elf::kLoongArch && format.wide) return "loongarch64";
  return fmt::format("machine{}_{}bit", code, format.word() * 8);
}

std::optional<Libc> libc_of(const elf::Facts& facts, Libc expected) {
  Strings names = facts.linkage.needed;
  names.push_back(base_name(facts.linkage.interpreter.value_or("")));
  for (const std::string& name : names) {
    if (name == "libc.so.6" || name == "libm.so.6" || is_loader(name, Libc::glibc)) return Libc::glibc;
    if (name.starts_with("libc.musl-") || name.starts_with("ld-musl-")) return Libc::musl;
  }
  if (contains(names, "libc.so")) return expected == Libc::android ? Libc::android : Libc::musl;
  return std::nullopt;
}

std::optional<Libc> libc_in_name(const std::string& name) {
  if (matches("*.*-linux-musl*.so", base_name(name))) return Libc::musl;
  if (matches("*.*-linux-android*.so", base_name(name))) return Libc::android;
  return std::nullopt;
}

bool is_libpython(const std::string& name) {
  // libpython3.so, libpython3.12.so.1.0 or libpython3.13td.so, and not libpython3_bridge.so.
  const std::size_t suffix = name.find(".so");
  return matches("libpython[23].*", name) && suffix != std::string::npos &&
         name.find_first_not_of("0123456789.dmtu", std::string_view("libpython").size()) > suffix;
}

bool is_loader(const std::string& name, Libc libc) {
  if (libc == Libc::glibc) return name.starts_with("ld-linux") || name == "ld64.so.1" || name == "ld64.so.2";
  return libc == Libc::musl &&
         matches_any({"ld-musl-*", "libc.*", "libpthread.*", "librt.*", "libm.*", "libdl.*", "libutil.*", "libxnet.*"},
                     name);
}

bool wants_executable_stack(const elf::Facts& facts) {
  if (facts.linkage.stack != elf::Stack::unmarked) return facts.linkage.stack == elf::Stack::executable;
  return contains(std::vector<elf::Word>{EM_X86_64, EM_386, EM_S390, EM_ARM}, facts.machine.code);
}

}  // namespace wheelfix::policy
