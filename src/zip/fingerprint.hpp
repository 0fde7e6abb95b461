// Knows a library again without computing its SHA-256, which on many processors takes longer than writing the wheel.
//
// A fingerprint is a Poly1305 tag, which is several times faster. Its key is drawn at random when the bytes are given
// already, so the chance that other bytes have the same tag is below one in 2^70. Someone who has read the seed can
// make such bytes, but gains nothing: they are then replaced by the library that the fingerprint is of.
#pragma once

#include <optional>
#include <string>

#include "wheelfix/io/content.hpp"

namespace wheelfix::zip {

struct Fingerprint {
  Bytes sha256;
  Bytes seed;  ///< its SHA-256 is the key, since a key that damage has turned to zeros would fit everything
  Bytes tag;   ///< of the content and then `sha256`, so that a damaged fingerprint fits nothing

  [[nodiscard]] bool identifies(const Content& content) const;
};

Fingerprint compute_fingerprint(const Content& content);

/// The file holds the three fields in turn: 32, 32 and 16 bytes. Gives nothing if it cannot be read as that.
std::optional<Fingerprint> read_fingerprint(const std::string& path);
void write_fingerprint(const Fingerprint& fingerprint, const std::string& path);

}  // namespace wheelfix::zip
