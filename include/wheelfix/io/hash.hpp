// Cryptographic hashes, computed with OpenSSL.
#pragma once

#include <memory>
#include <string>

#include "wheelfix/io/bytes.hpp"
#include "wheelfix/io/content.hpp"

namespace wheelfix {

class Hasher {
 public:
  explicit Hasher(const std::string& algorithm = "sha256");
  /// A copy continues from the same intermediate state.
  Hasher(const Hasher& other);
  Hasher& operator=(const Hasher& other);
  ~Hasher();

  void update(ByteView bytes);
  [[nodiscard]] Bytes finish();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

class Poly1305 {
 public:
  explicit Poly1305(ByteView key);
  ~Poly1305();

  void update(ByteView bytes);
  [[nodiscard]] Bytes finish();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

Bytes random_bytes(std::size_t count);
Bytes hash_of(const Content& content, const std::string& algorithm = "sha256");
std::string hex(ByteView bytes);
/// Encodes as URL-safe base64 without padding, as RECORD requires.
std::string base64url(ByteView bytes);

}  // namespace wheelfix
