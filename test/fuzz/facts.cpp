// An ELF file's facts, read through LIEF, and the policy's verdict on them.
#include "target.hpp"
#include "wheelfix/policy/policy.hpp"

void wheelfix::test::fuzz(ByteView input) {
  static const policy::Policy kPolicy = policy::policies_for({policy::Libc::glibc, "x86_64"}).at(0);
  const elf::FactsPtr facts = elf::read_facts(content_of(Bytes(input.begin(), input.end())));
  if (!facts) return;
  require(!policy::arch_of(*facts).empty(), "every file's architecture has a name");
  policy::libc_of(*facts, policy::Libc::glibc);
  policy::violations(kPolicy, *facts, facts->linkage.needed, true);
}
