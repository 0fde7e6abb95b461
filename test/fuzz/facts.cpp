// Reading an ELF file through LIEF, and checking it against a platform policy.
#include "target.hpp"
#include "wheelfix/policy/policy.hpp"

void wheelfix::test::fuzz(ByteView input) {
  static const policy::Policy kPolicy = policy::policies_for({policy::Libc::glibc, "x86_64"}).at(0);
  const elf::ElfInfoPtr elf_info = elf::read_elf_info(content_of(Bytes(input.begin(), input.end())));
  if (!elf_info) return;
  require(!policy::arch_of(*elf_info).empty(), "every file's architecture has a name");
  policy::libc_of(*elf_info, policy::Libc::glibc);
  policy::violations(kPolicy, *elf_info, elf_info->linkage.needed, true);
}
