// Recognises a library without computing its SHA-256, which on many processors takes longer than writing the wheel.
//
// A fingerprint is a Poly1305 tag, which is several times faster to compute. Its key is chosen at random after the
// content is fixed, so the chance that other content has the same tag is below one in 2^70. Someone who has read the
// seed can construct a collision, but gains nothing: the colliding content is replaced by the original library.
#pragma once

#include <optional>
#include <string>

#include "wheelfix/io/content.hpp"

namespace wheelfix::zip {

struct Fingerprint {
  Bytes sha256;
  Bytes seed;  ///< hashed to derive the key, since a key corrupted to zeros would match everything
  Bytes tag;   ///< covers the content and `sha256`, so that a corrupt fingerprint matches nothing

  [[nodiscard]] bool identifies(const Content& content) const;
};

Fingerprint compute_fingerprint(const Content& content);

/// Reads a fingerprint file, which holds the three fields in order: 32, 32 and 16 bytes. Returns nullopt if the file is
/// unreadable or too short.
std::optional<Fingerprint> read_fingerprint(const std::string& path);
void write_fingerprint(const Fingerprint& fingerprint, const std::string& path);

}  // namespace wheelfix::zip
