// Libraries whose functions only report that the real ones are missing. There are two kinds:
//
//     a stub    replaces a library, under that library's name
//     a shim    has a name of its own, and names an optional library in DT_AUXILIARY. glibc then searches that library
//               first if it is installed, and silently skips it if not
#pragma once

#include "wheelfix/elf/exports.hpp"

namespace wheelfix::elf {

/// What a generated function does when it is called.
struct Response {
  enum class Kind : std::uint8_t {
    abort,          ///< prints the message and raises SIGABRT
    fail,           ///< returns `value`; the library's first such call also prints the message
    fail_silently,  ///< returns `value`
    return_text,    ///< returns a pointer to `text`
    store_text,     ///< stores that pointer through its second argument, and returns 0
    clear_buffer,   ///< writes an empty string to its first argument, whose size is the second
  };
  Kind kind = Kind::abort;
  std::int32_t value = 0;
  std::string text{};
};

struct StubContents {
  ExportTable table;
  std::function<Response(const std::string& function)> respond;
  /// The message is these two parts, with the function's name between them.
  std::string message_start;
  std::string message_end;
};

/// Whether the file is dynamically linked, and for x86-64 or aarch64.
bool can_have_shim(const ElfInfo& file);
/// Whether the file is a shared library for x86-64 or aarch64.
bool can_have_stub(const ElfInfo& library);
Bytes make_stub(const ElfInfo& original, const StubContents& contents);
/// Returns a shim for `user`'s architecture that stands for the library named `optional`.
Bytes make_shim(const ElfInfo& user, const Linkage& linkage, const std::string& optional, const StubContents& contents);
bool is_stub(const ElfInfo& library);
bool is_shim(const ElfInfo& library);

/// Whether loading the library runs code of its own, apart from what the compiler gives every library.
bool has_constructors(const Content& content);

/// Whether a library exists only to be linked against: its functions are all empty, or it says that it is a stub.
bool is_link_time_stub(const Content& content);

}  // namespace wheelfix::elf
