// Reading, editing and stripping ELF files in all four formats, and checking them against platform policies.
#include "support/checks.hpp"
#include "support/sample_elf.hpp"
#include "support/streams.hpp"
#include "wheelfix/elf/image.hpp"
#include "wheelfix/elf/strip.hpp"
#include "wheelfix/policy/policy.hpp"

namespace wheelfix::test {
namespace {

using namespace elf;

void in_each_format(const std::function<void(SampleElf)>& test) {
  for (const bool wide : {false, true}) {
    for (const bool big : {false, true}) {
      CAPTURE(wide);
      CAPTURE(big);
      test({.format = {wide, big ? std::endian::big : std::endian::little}});
    }
  }
}

Edited opened(Bytes bytes) {
  const Content content = content_of(std::move(bytes));
  return {content, read_elf_info(content)};
}

Image image_of(const Edited& file) { return read_image(*file.content.open()); }

Edited with_runpath(const Edited& file, const std::string& path) {
  Changes changes{file.elf_info->linkage};
  changes.linkage.runpath = path;
  return edit(file.content, file.elf_info, changes);
}

Strings imports_of(const Edited& file) {
  Strings imports;
  for (const Import& import : file.elf_info->imports) imports.push_back(import.spelled() + " " + import.file);
  return imports;
}

/// A 64-bit file in which further section headers, up to `count`, describe the same section.
Bytes with_last_extra_repeated(const SampleElf& sample, std::size_t count) {
  Bytes bytes = sample.build();
  const Image image = read_image(*content_of(bytes).open());
  const Bytes header = encode(image.format, std::vector{image.sections.at(image.sections.size() - 2)});
  for (std::size_t i = image.sections.size(); i < count; ++i) append(bytes, header);
  store(bytes, offsetof(Elf64_Ehdr, e_shnum), 2, count);
  return bytes;
}

/// The code is where it was, segments are loadable, and loaded sections are where the segments put them.
void check_valid(const Edited& file, const SampleElf& sample) {
  const std::string text = text_of(file.content);
  CHECK(text.find(kSampleCode) == as_text(sample.build()).find(kSampleCode));
  CHECK(file.elf_info->faults.empty());
  CHECK(file.elf_info->exports.provides("f"));
  const Image image = image_of(file);
  CHECK(image.sections.empty() != sample.section_headers);
  for (const Section& section : image.sections) {
    if ((section.flags & SHF_ALLOC) != 0) CHECK(image.mapped_at(section.address).offset == section.offset);
    if (section.type == SHT_DYNAMIC) CHECK(section.range() == image.segment(PT_DYNAMIC)->range());
    if (section.type == SHT_DYNSYM) CHECK(section.address == image.tag(DT_SYMTAB));
  }
}

TEST_CASE("ELF information is read with and without section headers") {
  in_each_format([](SampleElf sample) {
    for (const bool program : {false, true}) {
      sample.program = program;
      sample.section_headers = !program;
      const Edited file = opened(sample.build());
      REQUIRE(file.elf_info);
      CHECK(file.elf_info->machine.format == sample.format);
      CHECK(file.elf_info->program == program);
      CHECK(file.elf_info->linkage.needed == Strings{"libm.so.6", "libc.so.6"});
      CHECK(file.elf_info->linkage.soname == "libsample.so");
      CHECK(file.elf_info->linkage.interpreter.value_or("") == (program ? "/lib/ld.so" : ""));
      CHECK(imports_of(file) == Strings{"cos@GLIBC_2.2.5 libm.so.6", "dlopen@GLIBC_2.34 libc.so.6"});
      CHECK(file.elf_info->exports.provides("f", "ANY_VERSION"));
      CHECK_FALSE(file.elf_info->exports.provides("cos"));
    }
  });
}

TEST_CASE("other files have no ELF information, and a truncated library is rejected") {
  CHECK_FALSE(read_elf_info(content_of("#!/bin/sh\necho this is not an ELF file\n")));
  Bytes bytes = SampleElf{.section_headers = false}.build();
  for (std::size_t size = EI_NIDENT + 4; size < bytes.size(); size += 13) {
    CHECK_THROWS_AS(read_elf_info(content_of(as_text(bytes).substr(0, size))), Error);
  }
  bytes[EI_NIDENT] = ET_REL;
  CHECK_FALSE(read_elf_info(content_of(bytes)));
}

TEST_CASE("an edit that grows every table leaves the code in place") {
  in_each_format([](SampleElf sample) {
    for (const unsigned shape : {0, 1, 2, 3, 4, 5, 6, 7}) {
      CAPTURE(shape);
      sample.program = (shape & 1U) != 0;
      sample.section_headers = (shape & 2U) != 0;
      sample.code_first = (shape & 4U) != 0;
      const Edited file = opened(sample.build());
      Changes changes{{.needed = {"libnew.so", "libm-renamed.so.6", "libc.so.6"},
                       .soname = "libanother.so",
                       .runpath = repeated("$ORIGIN/lib:", 50),
                       .no_default_lib = true,
                       .stack = Stack::plain},
                      {{"libm.so.6", "libm-renamed.so.6"}}};
      if (sample.program) changes.linkage.interpreter = "/a/longer/path/to/ld.so";
      if (sample.code_first && sample.section_headers) {
        // Its one segment holds the program headers, and GNU strip would break them anywhere else.
        CHECK_REFUSED(edit(file.content, file.elf_info, changes), "program header");
        continue;
      }
      const Edited edited = edit(file.content, file.elf_info, changes);
      const Edited reread = opened(bytes_of(edited.content));
      CHECK(reread.elf_info->linkage == changes.linkage);
      CHECK(imports_of(reread) == Strings{"cos@GLIBC_2.2.5 libm-renamed.so.6", "dlopen@GLIBC_2.34 libc.so.6"});
      check_valid(reread, sample);
      // Only code in the way moves the program headers from the start of the file.
      CHECK((image_of(edited).header.phoff != image_of(file).header.phoff) == sample.code_first);
      CHECK(edited.findings.empty());
    }
  });
}

TEST_CASE("a second edit extends the first one's segment") {
  in_each_format([](const SampleElf& sample) {
    const Edited file = opened(sample.build());
    const Edited once = with_runpath(file, "/one");
    const Edited twice = with_runpath(once, "/two");
    CHECK(image_of(twice).segments.size() == image_of(file).segments.size() + 1);
    CHECK(twice.content.size() - once.content.size() < 16);
    CHECK(with_runpath(opened(bytes_of(twice.content)), "/two").content.is_original());
    check_valid(twice, sample);
  });
}

TEST_CASE("removing a library drops its version requirements, in place") {
  in_each_format([](const SampleElf& sample) {
    const Edited file = opened(sample.build());
    Changes changes{file.elf_info->linkage};
    changes.linkage.needed = {"libc.so.6"};
    const Edited one = edit(file.content, file.elf_info, changes);
    CHECK(imports_of(one) == Strings{"cos ", "dlopen@GLIBC_2.34 libc.so.6"});
    CHECK(one.content.size() == file.content.size());
    CHECK(image_of(one).tag(DT_VERNEEDNUM) == 1);
    changes.linkage.needed.clear();
    const Image none = image_of(edit(one.content, one.elf_info, changes));
    CHECK_FALSE(none.tag(DT_VERNEED));
    CHECK_FALSE(none.tag(DT_VERSYM));
    const Edited cleared =
        edit(file.content, file.elf_info, {.linkage = file.elf_info->linkage, .unversioned = {"dlopen"}});
    CHECK(imports_of(cleared) == Strings{"cos@GLIBC_2.2.5 libm.so.6", "dlopen "});
  });
}

TEST_CASE("strip removes debug data, even from in front of an edit's segment") {
  in_each_format([](SampleElf sample) {
    sample.extras = {{".debug_info", Bytes(200'000, 'd')}, {".comment", Bytes(9, 'c')}};
    const Edited plain = opened(sample.build());
    CHECK(plain.elf_info->debug_bytes == 200'000);
    for (const Edited& file : {plain, with_runpath(plain, "/lib")}) {
      const Edited stripped = strip(file.content, file.elf_info);
      CHECK(stripped.content.size() < image_of(file).alignment() + 4096);
      CHECK_FALSE(mentions(stripped.content, "dddd"));
      CHECK(mentions(stripped.content, "ccccccccc"));
      CHECK(image_of(stripped).section_names.size() == image_of(file).section_names.size() - 1);
      CHECK(imports_of(stripped) == imports_of(file));
      check_valid(stripped, sample);
      CHECK(strip(content_of(bytes_of(stripped.content)), stripped.elf_info).content.is_original());
    }
  });
}

TEST_CASE("an edit that cannot work is refused") {
  const Edited file = opened(SampleElf{}.build());
  Changes changes{file.elf_info->linkage};
  changes.linkage.interpreter = "/lib/ld.so";
  CHECK_REFUSED(edit(file.content, file.elf_info, changes), "PT_INTERP");
}

TEST_CASE("headers that would take long or much memory are rejected") {
  CHECK_REFUSED(opened(SampleElf{.spare_segments = 60'000}.build()), "limit");
  CHECK_REFUSED(opened(with_last_extra_repeated({.extras = {{repeated("n", 4000), {}}}}, 20'000)), "limit");
}

TEST_CASE("a small file is never made into a huge one") {
  const Edited overlapping =
      opened(with_last_extra_repeated({.extras = {{".debug_info", Bytes(1)}, {".comment", Bytes(10'000)}}}, 1000));
  CHECK_REFUSED(strip(overlapping.content, overlapping.elf_info), "overlap");
  // An executable's program headers can only move to a file offset that matches the end of its memory image.
  SampleElf sample{.program = true, .code_first = true};
  sample.section_headers = false;
  Bytes program = sample.build();
  store(program, sizeof(Elf64_Ehdr) + (2 * sizeof(Elf64_Phdr)) + offsetof(Elf64_Phdr, p_memsz), 8, 60 * kGiB);
  CHECK_REFUSED(with_runpath(opened(program), "/lib"), "limit");
}

TEST_CASE("platform tags are parsed") {
  const auto parsed = [](std::string_view text) -> std::string {
    const auto tag = policy::Tag::parse(text);
    if (!tag) return "invalid";
    return fmt::format("{} {}.{} {}", tag->libc ? name_of(*tag->libc) : "any", tag->major, tag->minor, tag->arch);
  };
  CHECK(parsed("manylinux2014_x86_64") == "glibc 2.17 x86_64");
  CHECK(parsed("manylinux_2_28_s390x") == "glibc 2.28 s390x");
  CHECK(parsed("musllinux_1_2_x86_64") == "musl 1.2 x86_64");
  CHECK(parsed("android_24_arm64_v8a") == "android 24.0 aarch64");
  CHECK(parsed("linux_x86_64") == "any 0.0 x86_64");
  for (const char* bad : {"any", "manylinux_2_x86_64", "macosx_11_0_arm64"}) CHECK(parsed(bad) == "invalid");
}

TEST_CASE("a policy allows its own libraries and versions") {
  const policy::Policy old = policy::policy_for("manylinux2014_x86_64").value_or(policy::Policy{});
  CHECK(old.tag == "manylinux_2_17_x86_64");
  CHECK(old.provides("libstdc++.so.6"));
  CHECK_FALSE(old.provides("libssl.so.3"));
  for (const char* version : {"GLIBC_2.17", "GLIBCXX_3.4.19", "OTHER_9"}) CHECK(old.allows(version));
  for (const char* version : {"GLIBC_2.18", "GLIBCXX_3.4.20", "GLIBC_PRIVATE"}) CHECK_FALSE(old.allows(version));
  const policy::Policy between = policy::policy_for("manylinux_2_18_x86_64").value_or(policy::Policy{});
  CHECK(between.allows("GLIBC_2.18"));
  CHECK_FALSE(between.allows("GLIBCXX_3.4.20"));
  CHECK_REFUSED(policy::require_known_tag("manylinux_2_5_aarch64"), "manylinux_2_5_aarch64");
}

TEST_CASE("a file gets the first policy that it complies with") {
  ElfInfo elf_info = *opened(SampleElf{}.build()).elf_info;
  const auto policies = policy::policies_for({policy::Libc::glibc, policy::arch_of(elf_info)});
  const auto violations_of = [&](const policy::Policy& policy) {
    return policy::violations(policy, elf_info, elf_info.linkage.needed, true);
  };
  using Kind = policy::Violation::Kind;
  const auto oldest = violations_of(policies.at(0));
  REQUIRE(oldest.size() == 1);
  CHECK((oldest[0].kind == Kind::version && oldest[0].library == "libc.so.6"));
  CHECK(has(oldest[0].what, "dlopen@GLIBC_2.34"));
  const auto best = std::ranges::find_if(policies, [&](const auto& it) { return violations_of(it).empty(); });
  REQUIRE(best != policies.end());
  CHECK(best->tag == "manylinux_2_34_x86_64");
  elf_info.isa_level = 3;
  elf_info.linkage.needed.emplace_back("libssl.so.3");
  const auto added = violations_of(*best);
  REQUIRE(added.size() == 2);
  CHECK((added[0].kind == Kind::library && has(added[0].what, "libssl.so.3")));
  CHECK((added[1].kind == Kind::isa && has(added[1].what, "x86-64-v3")));
}

}  // namespace
}  // namespace wheelfix::test
