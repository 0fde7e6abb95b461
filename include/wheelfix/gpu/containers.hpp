// The two formats of container. Each reader takes the bytes from the container's start to the end of its section, and
// gives nothing if they do not hold a container that it knows.
#pragma once

#include <optional>

#include "wheelfix/gpu/budget.hpp"
#include "wheelfix/gpu/device_code.hpp"

namespace wheelfix::gpu {

constexpr std::string_view kFatbinMagic{"\x50\xED\x55\xBA\x01\x00\x10\x00", 8};  // with version 1 and header size 16
constexpr std::uint64_t kFatbinHeaderSize = 16;
constexpr std::string_view kBundleMagic = "__CLANG_OFFLOAD_BUNDLE__";

/// The budget is for the file as a whole.
std::optional<Container> read_fatbin(Reader& reader, Range room, Budget& budget);
std::optional<Container> read_offload_bundle(Reader& reader, Range room, Budget& budget);

}  // namespace wheelfix::gpu
