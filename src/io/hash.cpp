#include "wheelfix/io/hash.hpp"

#include <openssl/crypto.h>
#include <openssl/evp.h>

#include "wheelfix/io/error.hpp"

namespace wheelfix {
namespace {

void require(int status) {
  if (status != 1) throw damaged("OpenSSL could not compute a hash");
}

}  // namespace

struct Hasher::State {
  std::unique_ptr<EVP_MD_CTX, void (*)(EVP_MD_CTX*)> context{EVP_MD_CTX_new(), EVP_MD_CTX_free};
};

Hasher::Hasher(const std::string& algorithm) : state_(std::make_unique<State>()) {
  // These hashes only name contents. A machine's configuration for secrets, such as FIPS mode, has no say in them.
  static const int kStarted = OPENSSL_init_crypto(OPENSSL_INIT_NO_LOAD_CONFIG, nullptr);
  require(kStarted);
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

Bytes hash_of(const Content& content, const std::string& algorithm) {
  if (algorithm == "sha256" && content.original() && content.is_original()) {
    if (Bytes known = content.original()->known_sha256(); !known.empty()) return known;
  }
  Hasher hasher(algorithm);
  content.open()->stream({0, content.size()}, [&](ByteView piece) { hasher.update(piece); });
  return hasher.finish();
}

std::string hex(ByteView bytes) {
  std::string text;
  for (const std::uint8_t byte : bytes) text += fmt::format("{:02x}", byte);
  return text;
}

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
