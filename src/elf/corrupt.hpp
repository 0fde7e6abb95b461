// The error for an ELF file whose structure is invalid.
#pragma once

#include "wheelfix/io/error.hpp"

namespace wheelfix::elf {

/// Returns an input error with the standard hints. Some callers keep only the message and print it after a colon, so
/// the message must say what is wrong without a note.
template <typename... Args>
Error corrupt_elf(fmt::format_string<Args...> text, Args&&... args) {
  return input_error(text, std::forward<Args>(args)...)
      .with_hint({"if the file was downloaded, download it again", "if you built the file, rebuild it"});
}

}  // namespace wheelfix::elf
