// One file of a tree. It never changes: an edit makes another. Its bytes are read when they are first wanted.
#pragma once

#include <memory>
#include <string>

#include "wheelfix/elf/facts.hpp"
#include "wheelfix/io/lazy.hpp"
#include "wheelfix/zip/archive.hpp"

namespace wheelfix::tree {

/// What is known of a file without reading it.
struct Listing {
  std::string name;  ///< as in its wheel, relative to its directory, or a bare file's path
  std::uint32_t mode = S_IFREG | 0644;
  zip::Time time{};
  std::uint64_t size = 0;
  std::uint64_t packed_size = 0;  ///< the room that it takes where it was read
  bool symlink = false;           ///< in a wheel, a link's content is its target, and is installed as text
  FileRange compressed{};         ///< its bytes in the wheel where it was read
};

/// What reading it tells.
struct Body {
  Content content{};
  elf::FactsPtr facts{};  ///< of a program or library
  std::string damage{};   ///< why a program or library could not be read
  Strings mentioned{};    ///< the library names among its strings, or anywhere in Python source, if they were asked for
  Strings unlisted{};     ///< the DT_NEEDED entries that an edit took away, whose text is still among its strings
};

class File;
using FilePtr = std::shared_ptr<const File>;

class File {
 public:
  File(Listing listing, std::shared_ptr<const Lazy<Body>> body)
      : listing_(std::move(listing)), body_(std::move(body)) {}

  [[nodiscard]] const Listing& listing() const { return listing_; }
  [[nodiscard]] const std::string& name() const { return listing_.name; }
  [[nodiscard]] std::uint64_t size() const { return listing_.size; }
  [[nodiscard]] bool is_directory() const { return name().ends_with('/'); }
  [[nodiscard]] bool is_executable() const { return (listing_.mode & 0111U) != 0; }
  /// Whether its name or mode says that it is meant to be loaded, and is not just a sample of an ELF file.
  [[nodiscard]] bool looks_loadable() const { return has(base_name(name()), ".so") || is_executable(); }

  /// These throw if the file cannot be read.
  [[nodiscard]] const Body& body() const { return body_->get(); }
  [[nodiscard]] const Content& content() const { return body().content; }
  [[nodiscard]] const elf::FactsPtr& facts() const { return body().facts; }

  [[nodiscard]] FilePtr with_listing(Listing listing) const;
  [[nodiscard]] FilePtr renamed(const std::string& name) const;
  [[nodiscard]] FilePtr with_body(Body body) const;
  [[nodiscard]] FilePtr with_text(std::string_view text) const { return with_body({content_of(text)}); }

 private:
  Listing listing_;
  std::shared_ptr<const Lazy<Body>> body_;
};

FilePtr make_file(Listing listing, Body body);
FilePtr make_lazy_file(Listing listing, std::function<Body()> read);
FilePtr text_file(const std::string& name, std::string_view text, std::uint32_t rights = 0644);
/// The content with its facts or its damage, if it is an ELF file.
Body examine(const Content& content);

}  // namespace wheelfix::tree
