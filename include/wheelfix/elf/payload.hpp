// Bytes behind the ELF image. Bun, Deno, Nuitka, AppImage and self-extracting archives put an application there, and
// the program finds it again in one of three ways: from the end of its file, from the end of its section headers, or
// at an offset that was written down when it was built. An edit can keep the first two true, and must refuse the third
// unless the image keeps its length.
#pragma once

#include <functional>

#include "wheelfix/elf/image.hpp"

namespace wheelfix::elf {

/// The bytes behind all that the headers describe. Empty if there are none, or only zeros.
Range find_payload(Reader& reader, const Image& image);

/// Gives `change` the ELF image alone, and puts any payload behind what it returns. Refuses if that is unsafe.
Content keeping_payload(const Content& content, const std::function<Content(const Content&)>& change);

}  // namespace wheelfix::elf
