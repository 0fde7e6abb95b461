#include "zip/fingerprint.hpp"

#include "wheelfix/io/error.hpp"
#include "wheelfix/io/hash.hpp"
#include "wheelfix/io/output.hpp"
#include "wheelfix/io/transaction.hpp"

namespace wheelfix::zip {

bool Fingerprint::identifies(const Content& content) const {
  Poly1305 mac(hash_of(wheelfix::content_of(seed)));
  content.open()->stream({0, content.size()}, [&](ByteView piece) { mac.update(piece); });
  mac.update(sha256);
  return mac.finish() == tag;
}

Fingerprint compute_fingerprint(const Content& content) {
  const Bytes seed = random_bytes(32);
  Poly1305 mac(hash_of(wheelfix::content_of(seed)));
  Hasher hasher;
  content.open()->stream({0, content.size()}, [&](ByteView piece) {
    mac.update(piece);
    hasher.update(piece);
  });
  const Bytes sha256 = hasher.finish();
  mac.update(sha256);
  return {sha256, seed, mac.finish()};
}

std::optional<Fingerprint> read_fingerprint(const std::string& path) {
  try {
    const OpenFilePtr file = OpenFile::open(path);
    return Fingerprint{file->read({0, 32}), file->read({32, 32}), file->read({64, 16})};
  } catch (const Error&) {
    return std::nullopt;
  }
}

void write_fingerprint(const Fingerprint& fingerprint, const std::string& path) {
  Output output(path);
  output.write(fingerprint.sha256);
  output.write(fingerprint.seed);
  output.write(fingerprint.tag);
  commit_alone(std::move(output));
}

}  // namespace wheelfix::zip
