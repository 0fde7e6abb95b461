// Each step that writes bytes reads them back. Here each is given an error, which it must detect.
// The same check is tested for splices in splice.cpp, and for pruning in gpu.cpp.
#include <filesystem>

#include "support/checks.hpp"
#include "support/sample_elf.hpp"
#include "support/streams.hpp"
#include "wheelfix/elf/read_back.hpp"
#include "wheelfix/elf/strip.hpp"
#include "wheelfix/zip/deflate.hpp"
#include "wheelfix/zip/writer.hpp"

namespace wheelfix::test {
namespace {

const Content& sample() {
  static const Content kSample = content_of(SampleElf{.extras = {{".debug_info", Bytes(100)}}}.build());
  return kSample;
}

/// Returns an ElfInfo that does not match the sample's bytes, as if an edit had lost an export.
elf::ElfInfoPtr with_lost_export() {
  elf::ElfInfo elf_info = *elf::read_elf_info(sample());
  elf_info.exports.add("lost", "");
  elf_info.exports.seal();
  return std::make_shared<elf::ElfInfo>(elf_info);
}

TEST_CASE("an edit and a strip that lose a symbol are caught") {
  const elf::ElfInfoPtr elf_info = with_lost_export();
  elf::Changes changes{elf_info->linkage};
  changes.linkage.runpath = "$ORIGIN";
  CHECK_REFUSED(elf::edit(sample(), elf_info, changes), "verification");
  CHECK_REFUSED(elf::strip(sample(), elf_info), "verification");
}

TEST_CASE("LIEF catches what our own reader would get wrong") {
  const elf::ElfInfoPtr elf_info = elf::read_elf_info(sample());
  elf::ElfInfo misread = *elf_info;
  misread.linkage.runpath = "$ORIGIN";
  CHECK_NOTHROW(elf::require_lief_agrees(sample(), *elf_info, sample(), *elf_info));
  CHECK_REFUSED(elf::require_lief_agrees(sample(), *elf_info, sample(), misread), "LIEF");
}

TEST_CASE("a chunk that inflates to other bytes is caught") {
  const Bytes stream = zip::deflate_chunk(as_bytes("some text"), {}, true);
  CHECK_NOTHROW(zip::last_block(stream, as_bytes("some text")));
  CHECK_REFUSED(zip::last_block(stream, as_bytes("same text")), "verification");
  CHECK_REFUSED(zip::last_block(stream, as_bytes("some text!")), "verification");
}

TEST_CASE("an archive whose zip headers are wrong is caught, and never appears") {
  const std::string path = std::filesystem::temp_directory_path() / fmt::format("wheelfix-guard-{}.zip", getpid());
  const zip::Item item{.name = "RECORD",
                       .content = content_of("four"),
                       .summarise = [](const std::vector<zip::Digest>&) { return content_of("more than four"); }};
  zip::Cache cache("", 0, zip::kDefaultLevel);
  Workers workers(1);
  Transaction transaction;
  CHECK_REFUSED(zip::write_archive(Output(path), {item}, zip::kDefaultLevel, cache, workers, transaction),
                "verification");
  CHECK(!is_file(path));
}

}  // namespace
}  // namespace wheelfix::test
