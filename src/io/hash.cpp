#include "wheelfix/io/hash.hpp"

#include <fmt/ranges.h>
#include <openssl/crypto.h>
#include <openssl/evp.h>
#include <openssl/rand.h>

#include "wheelfix/io/error.hpp"

namespace wheelfix {
namespace {

void require(int status) {
  if (status != 1) throw input_error("cannot compute a hash: OpenSSL returned an error");
}

/// Initialises OpenSSL without the system's configuration. These hashes only identify contents, so security settings
/// such as FIPS mode should not apply to them.
void start_openssl() {
  static const int kStarted = OPENSSL_init_crypto(OPENSSL_INIT_NO_LOAD_CONFIG, nullptr);
  require(kStarted);
}

}  // namespace

struct Hasher::State {
  std::unique_ptr<EVP_MD_CTX, void (*)(EVP_MD_CTX*)> context{EVP_MD_CTX_new(), EVP_MD_CTX_free};
};

Hasher::Hasher(const std::string& algorithm) : state_(std::make_unique<State>()) {
  start_openssl();
  require(EVP_DigestInit_ex(state_->context.get(), EVP_get_digestbyname(algorithm.c_str()), nullptr));
}

Hasher::Hasher(const Hasher& other) : state_(std::make_unique<State>()) { *this = other; }

Hasher& Hasher::operator=(const Hasher& other) {
  if (this != &other) require(EVP_MD_CTX_copy_ex(state_->context.get(), other.state_->context.get()));
  return *this;
}

Hasher::~Hasher() = default;

void Hasher::update(ByteView bytes) { require(EVP_DigestUpdate(state_->context.get(), bytes.data(), bytes.size())); }

Bytes Hasher::finish() {
  Bytes digest(static_cast<std::size_t>(EVP_MD_CTX_get_size(state_->context.get())));
  require(EVP_DigestFinal_ex(state_->context.get(), digest.data(), nullptr));
  return digest;
}

struct Poly1305::State {
  std::unique_ptr<EVP_MAC_CTX, void (*)(EVP_MAC_CTX*)> context{nullptr, EVP_MAC_CTX_free};
};

Poly1305::Poly1305(ByteView key) : state_(std::make_unique<State>()) {
  start_openssl();
  const std::unique_ptr<EVP_MAC, void (*)(EVP_MAC*)> mac(EVP_MAC_fetch(nullptr, "POLY1305", nullptr), EVP_MAC_free);
  if (mac) state_->context.reset(EVP_MAC_CTX_new(mac.get()));
  require(state_->context ? EVP_MAC_init(state_->context.get(), key.data(), key.size(), nullptr) : 0);
}

Poly1305::~Poly1305() = default;

void Poly1305::update(ByteView bytes) { require(EVP_MAC_update(state_->context.get(), bytes.data(), bytes.size())); }

Bytes Poly1305::finish() {
  Bytes tag(16);
  std::size_t size = 0;
  require(EVP_MAC_final(state_->context.get(), tag.data(), &size, tag.size()));
  return tag;
}

Bytes random_bytes(std::size_t count) {
  start_openssl();
  Bytes bytes(count);
  require(RAND_bytes(bytes.data(), static_cast<int>(count)));
  return bytes;
}

Bytes hash_of(const Content& content, const std::string& algorithm) {
  if (algorithm == "sha256" && content.original() && content.is_original()) {
    if (Bytes known = content.original()->known_sha256(); !known.empty()) return known;
  }
  Hasher hasher(algorithm);
  content.open()->stream({0, content.size()}, [&](ByteView piece) { hasher.update(piece); });
  return hasher.finish();
}

std::string hex(ByteView bytes) { return fmt::format("{:02x}", fmt::join(bytes, "")); }

std::string base64url(ByteView bytes) {
  Bytes encoded(((bytes.size() + 2) / 3 * 4) + 1);
  EVP_EncodeBlock(encoded.data(), bytes.data(), static_cast<int>(bytes.size()));
  std::string text(string_at(encoded, 0));
  std::ranges::replace(text, '+', '-');
  std::ranges::replace(text, '/', '_');
  std::erase(text, '=');
  return text;
}

}  // namespace wheelfix
