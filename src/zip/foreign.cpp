#include "wheelfix/zip/foreign.hpp"

#include <zip.h>
#include <algorithm>

#include "wheelfix/io/error.hpp"
#include "wheelfix/io/limits.hpp"

namespace wheelfix::zip {
namespace {

/// Opening an archive reads its whole directory, so each thread keeps the last one open.
std::shared_ptr<zip_t> open_archive(const OpenFilePtr& file) {
  thread_local OpenFilePtr last;
  thread_local std::shared_ptr<zip_t> archive;
  if (last != file) archive.reset(zip_open(file->path().c_str(), ZIP_RDONLY, nullptr), zip_discard);
  last = file;
  return archive;
}

class ForeignReader : public Reader {
 public:
  ForeignReader(const OpenFilePtr& archive, const Entry& entry)
      : Reader(entry.size), name_(entry.name), archive_(open_archive(archive)) {
    if (zip_compression_method_supported(entry.method, 0) == 0) {
      throw damaged("its compression method, number {}, is not supported", entry.method);
    }
    if (!archive_) throw damaged("libzip cannot open the archive to decompress it");
  }

 private:
  void fetch(std::uint64_t offset, Buffer into) override {
    if (!file_ || offset < position_) {
      file_.reset(zip_fopen(archive_.get(), name_.c_str(), ZIP_FL_ENC_RAW));
      if (!file_) throw damaged("it cannot be decompressed: {}", zip_strerror(archive_.get()));
      position_ = 0;
    }
    for (Bytes skipped; position_ < offset;) {
      skipped.resize(std::min(offset - position_, 256 * kKiB));
      next(skipped);
    }
    next(into);
    std::uint8_t more = 0;
    if (position_ == size() && zip_fread(file_.get(), &more, 1) != 0)
      throw damaged("it does not have the size or the CRC that the directory claims");
  }

  void next(Buffer into) {
    if (zip_fread(file_.get(), into.data(), into.size()) != static_cast<zip_int64_t>(into.size())) {
      throw damaged("it cannot be decompressed: {}", zip_file_strerror(file_.get()));
    }
    position_ += into.size();
  }

  std::string name_;
  std::shared_ptr<zip_t> archive_;
  std::unique_ptr<zip_file_t, int (*)(zip_file_t*)> file_{nullptr, zip_fclose};
  std::uint64_t position_ = 0;
};

}  // namespace

std::unique_ptr<Reader> open_foreign(const OpenFilePtr& archive, const Entry& entry) {
  return std::make_unique<ForeignReader>(archive, entry);
}

}  // namespace wheelfix::zip
