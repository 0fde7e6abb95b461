// Handles a payload: data appended after the ELF image. Bun, Deno, Nuitka, AppImage and self-extracting archives store
// an application there. The executable finds it in one of three ways: from the end of the file, from the end of the
// section headers, or at an offset recorded at build time. An edit can preserve the first two. With the third, the edit
// must fail unless the image keeps its size.
#pragma once

#include <functional>

#include "wheelfix/elf/image.hpp"

namespace wheelfix::elf {

/// Returns the range that follows everything that the headers describe. It is empty if there are no such bytes, or only
/// zeros.
Range find_payload(Reader& reader, const Image& image);

/// Calls `change` on the ELF image alone, and appends any payload to the result. Throws a refusal if moving the payload
/// is unsafe.
Content keeping_payload(const Content& content, const std::function<Content(const Content&)>& change);

}  // namespace wheelfix::elf
