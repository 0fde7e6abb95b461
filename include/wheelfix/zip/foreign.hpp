// Members compressed with bzip2, LZMA, xz or zstd. PyPI refuses them, so libzip decodes them and we deflate them.
#pragma once

#include <memory>
#include <string>

#include "wheelfix/io/content.hpp"
#include "wheelfix/zip/archive.hpp"

namespace wheelfix::zip {

std::unique_ptr<Reader> open_foreign(const OpenFilePtr& archive, const Entry& entry);

}  // namespace wheelfix::zip
