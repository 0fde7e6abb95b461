#include "wheelfix/elf/stub.hpp"

#include <set>

#include "elf/stub_code.hpp"
#include "wheelfix/elf/image.hpp"
#include "wheelfix/elf/tables.hpp"
#include "wheelfix/io/limits.hpp"

namespace wheelfix::elf {
namespace {

// These symbols mark generated libraries. A note or a section would not survive every tool that may process them.
constexpr std::string_view kStubMarker = "__wheelfix_stub";
constexpr std::string_view kShimMarker = "__wheelfix_shim";

Definitions generate_with_marker(const ElfInfo& like, StubContents contents, std::string_view marker) {
  contents.table.exports.push_back({std::string(marker)});
  return generate_functions(like.machine.code, contents);
}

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

bool can_have_shim(const ElfInfo& file) {
  const bool is_known = file.machine.code == EM_X86_64 || file.machine.code == EM_AARCH64;
  return is_known && file.machine.format == Format{} && file.dynamic;
}

bool can_have_stub(const ElfInfo& library) { return can_have_shim(library) && !library.program; }

Bytes make_stub(const ElfInfo& original, const StubContents& contents) {
  // Other files may rely on what the library loads, or on the RPATH that its dependencies inherit.
  Linkage linkage = original.linkage;
  extend(linkage.needed, original.filters);
  return make_library(original, linkage, generate_with_marker(original, contents, kStubMarker));
}

Bytes make_shim(const ElfInfo& user, const Linkage& linkage, const std::string& optional,
                const StubContents& contents) {
  Definitions definitions = generate_with_marker(user, contents, kShimMarker);
  definitions.auxiliary = optional;
  return make_library(user, linkage, std::move(definitions));
}

bool is_stub(const ElfInfo& library) { return library.exports.provides(kStubMarker); }

bool is_shim(const ElfInfo& library) { return library.exports.provides(kShimMarker); }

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
  // The compiler's start files add `.init` and one entry of the array. Old linkers use `.ctors` instead.
  const std::optional<std::size_t> usual = image.section_index(".init");
  return count != 1 || !usual || image.sections[*usual].address != *init;
}

}  // namespace wheelfix::elf
