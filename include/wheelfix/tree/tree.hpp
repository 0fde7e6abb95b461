// `Tree`: a set of named files, and the distributions that they belong to. A tree is immutable and cheap to copy.
#pragma once

#include <memory>
#include <set>
#include <string>
#include <unordered_map>

#include "wheelfix/elf/info.hpp"
#include "wheelfix/io/error.hpp"
#include "wheelfix/io/lazy.hpp"
#include "wheelfix/system/sysroot.hpp"
#include "wheelfix/wheel/package.hpp"
#include "wheelfix/zip/archive.hpp"

namespace wheelfix::tree {

// A `File` is one file of a tree. It is immutable, so an edit creates a new one. Its content is read on first use.

/// The attributes of a file that are known without reading it.
struct Listing {
  std::string name;  ///< the path in the wheel or directory, or the full path of a standalone file
  std::uint32_t mode = S_IFREG | 0644;
  zip::Time time{};
  std::uint64_t size = 0;
  std::uint64_t packed_size = 0;  ///< the size as stored: compressed in a wheel, and equal to `size` on disk
  bool symlink = false;           ///< a symlink in a wheel, which is installed as a text file holding the target
};

/// A file's content, and the information parsed from it.
struct Body {
  Content content{};
  elf::ElfInfoPtr elf_info{};  ///< null unless the file is an executable or a shared library
  std::string parse_error{};   ///< the error message, if the file is a corrupt ELF file
  /// The library names in an ELF file's strings or in Python source, if `collect_mentions` was set.
  Strings mentioned{};
  Strings unlisted{};  ///< the DT_NEEDED entries that an edit removed, whose names remain in the string table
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
  /// Returns true if the name or mode suggests that the file is loaded or run, rather than being sample ELF data.
  [[nodiscard]] bool looks_loadable() const { return is_library_name(name()) || is_executable(); }

  /// These throw if the file cannot be read.
  [[nodiscard]] const Body& body() const { return body_->get(); }
  [[nodiscard]] const Content& content() const { return body().content; }
  [[nodiscard]] const elf::ElfInfoPtr& elf_info() const { return body().elf_info; }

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
FilePtr text_file(const std::string& name, std::string_view text, std::uint32_t permissions = 0644);
/// Returns a `Body` for the content. For an ELF file, it has either `elf_info` or the parse error in `damage`.
Body examine(const Content& content);

/// The source of a tree's files, which determines their installed locations.
enum class Kind : std::uint8_t {
  wheel,      ///< one distribution, with files named as in the archive
  installed,  ///< one installed distribution, with files named as in its RECORD
  directory,  ///< any number of distributions and unowned files, at their real paths
  file,       ///< one standalone ELF file
};

/// A distribution's metadata and files.
struct DistInfo {
  wheel::Package package;
  /// These two are set in a directory tree: the distribution's site-packages, relative to the tree, and its files.
  std::string site{};
  Strings files{};
  std::set<std::string> unrecorded_files{};  ///< the `files` that are in its package directory, but in no RECORD
  Strings superseded{};  ///< stale metadata directories that earlier installations left in the same site
  bool is_superseded = false;
};

class Tree {
 public:
  Tree();
  /// If several files have the same name, the last one is used.
  Tree(Kind kind, std::string path, std::vector<FilePtr> files, std::vector<DistInfo> dist_infos,
       const Sysroot& sysroot = Sysroot());

  [[nodiscard]] Kind kind() const { return state_->kind; }
  [[nodiscard]] bool is_wheel() const { return kind() == Kind::wheel; }
  /// Returns the path as the user passed it.
  [[nodiscard]] const std::string& path() const { return state_->path; }
  [[nodiscard]] const std::vector<FilePtr>& files() const { return state_->files; }
  /// Returns null if there is no such file.
  [[nodiscard]] FilePtr find(std::string_view name) const;
  [[nodiscard]] const std::vector<DistInfo>& dist_infos() const { return state_->dist_infos; }
  /// Returns the metadata of a tree that has exactly one distribution.
  [[nodiscard]] const wheel::Package& package() const { return dist_infos().at(0).package; }

  /// Returns a file's absolute installed path: a real one, or one in the hypothetical environment of
  /// `wheel/layout.hpp`.
  [[nodiscard]] std::string location_of(const std::string& name) const;
  /// Returns the real path of a directory or a standalone file.
  [[nodiscard]] const std::string& root() const { return state_->real_path; }
  /// Returns true if `location_of` returns real paths.
  [[nodiscard]] bool is_on_disk() const { return kind() == Kind::directory || kind() == Kind::file; }

  /// Returns a copy with the files in `put` added or replaced, and those in `dropped` removed. A replacement keeps the
  /// old file's position and timestamp. A new file is appended, with the tree's newest timestamp. If `put` repeats a
  /// name, the first is used. A wheel's `package` is updated from a new METADATA or WHEEL, even in a renamed dist-info
  /// directory. Dropped files are also removed from each distribution's file list.
  [[nodiscard]] Tree with(const std::vector<FilePtr>& put, const Strings& dropped) const;

  /// Returns a copy of a wheel whose package has a new file name, and so may have new tags. `path` stays the same.
  [[nodiscard]] Tree with_file_name(const std::string& name) const;

  /// Returns a tree with the same kind and path, but only these files and distributions.
  [[nodiscard]] Tree part(std::vector<FilePtr> files, std::vector<DistInfo> dist_infos) const;

  /// Returns the executables and shared libraries. This and `has_elf` may read every file.
  [[nodiscard]] std::vector<FilePtr> elf_files() const;
  [[nodiscard]] bool has_elf() const;
  /// Returns the `count` files with the largest stored size, largest first.
  [[nodiscard]] std::vector<FilePtr> largest(std::size_t count) const;
  /// Returns the total installed size of the files.
  [[nodiscard]] std::uint64_t size() const;
  [[nodiscard]] zip::Time newest_time() const { return state_->newest; }

 private:
  /// Maps each name to its position in `files`. A derived tree with the same names shares the index.
  struct Index {
    std::vector<FilePtr> named;  ///< keeps the keys of `positions` alive
    std::unordered_map<std::string_view, std::size_t> positions;
  };

  struct State {
    Kind kind;
    std::string path;
    std::string real_path;
    std::vector<FilePtr> files;
    std::vector<DistInfo> dist_infos;
    std::shared_ptr<const Index> index;
    zip::Time newest;

    /// Sets `index` and `newest`, and removes all but the last file of each name.
    void index_files();
  };
  std::shared_ptr<const State> state_;
};

/// Returns each file that cannot be installed, paired with the file that is installed at the same path or at the path
/// of one of its parent directories.
std::vector<std::pair<std::string, std::string>> find_clashes(const Tree& tree);

/// Throws if the tree is a wheel for another operating system, such as macOS or Windows.
void require_linux(const Tree& tree);
Error pure_python();

}  // namespace wheelfix::tree
