// Files by name, and the distributions that they belong to. A tree never changes, and is cheap to copy.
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

// One file of a tree. It never changes: an edit makes another. Its bytes are read when they are first wanted.

/// What is known of a file without reading it.
struct Listing {
  std::string name;  ///< as in its wheel, relative to its directory, or a bare file's path
  std::uint32_t mode = S_IFREG | 0644;
  zip::Time time{};
  std::uint64_t size = 0;
  std::uint64_t packed_size = 0;  ///< the room that it takes where it was read
  bool symlink = false;           ///< in a wheel, a link's content is its target, and is installed as text
};

/// What reading it tells.
struct Body {
  Content content{};
  elf::ElfInfoPtr elf_info{};  ///< of a program or library
  std::string damage{};        ///< why a program or library could not be read
  Strings mentioned{};  ///< the library names among its strings, or anywhere in Python source, if they were asked for
  Strings unlisted{};   ///< the DT_NEEDED entries that an edit took away, whose text is still among its strings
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
/// The content with its facts or its damage, if it is an ELF file.
Body examine(const Content& content);

/// What the files were read from, which decides where each lies once it is installed.
enum class Kind : std::uint8_t {
  wheel,      ///< one distribution, under the names of its members
  installed,  ///< one distribution of this machine, under the names in its RECORD
  directory,  ///< any number of distributions, and files of none, which stay where they are
  file,       ///< one bare file
};

/// What a distribution says of itself.
struct DistInfo {
  wheel::Package package;
  /// In a directory: its site-packages, relative to the tree, and the names of the files that its RECORD lists.
  std::string site{};
  Strings files{};
  std::set<std::string> strays{};  ///< those among them that only lie in its package, and that no RECORD lists
  Strings superseded{};            ///< the paths of earlier installations' metadata, which is still in the same site
  bool is_superseded = false;
};

class Tree {
 public:
  Tree();
  /// Of files with one name, the last counts.
  Tree(Kind kind, std::string path, std::vector<FilePtr> files, std::vector<DistInfo> dist_infos,
       const Sysroot& sysroot = Sysroot());

  [[nodiscard]] Kind kind() const { return state_->kind; }
  [[nodiscard]] bool is_wheel() const { return kind() == Kind::wheel; }
  /// As the user gave it.
  [[nodiscard]] const std::string& path() const { return state_->path; }
  [[nodiscard]] const std::vector<FilePtr>& files() const { return state_->files; }
  /// Null if there is none.
  [[nodiscard]] FilePtr find(std::string_view name) const;
  [[nodiscard]] const std::vector<DistInfo>& dist_infos() const { return state_->dist_infos; }
  /// Of a tree that has just one distribution.
  [[nodiscard]] const wheel::Package& package() const { return dist_infos().at(0).package; }

  /// The absolute path that a file has once it is installed: a real one, or one in an imagined environment.
  [[nodiscard]] std::string location_of(const std::string& name) const;
  /// The real path of a directory or a bare file.
  [[nodiscard]] const std::string& root() const { return state_->real_path; }
  /// Whether its locations are paths of this machine.
  [[nodiscard]] bool is_on_disk() const { return kind() == Kind::directory || kind() == Kind::file; }

  /// Another tree. A file that is `put` takes the place and the time of the one of its name, or else comes last and
  /// takes the newest time; of several with one name, the first counts. A wheel's package follows its METADATA and
  /// WHEEL, to another dist-info directory too, and no distribution lists what is dropped.
  [[nodiscard]] Tree with(const std::vector<FilePtr>& put, const Strings& dropped) const;

  /// A tree in the same place, with only these files and distributions.
  [[nodiscard]] Tree part(std::vector<FilePtr> files, std::vector<DistInfo> dist_infos) const;

  /// The programs and libraries. These read every file.
  [[nodiscard]] std::vector<FilePtr> elf_files() const;
  [[nodiscard]] bool has_elf() const;
  /// The files that take the most room, the largest first.
  [[nodiscard]] std::vector<FilePtr> largest(std::size_t count) const;
  /// Of all files together, as they are once installed.
  [[nodiscard]] std::uint64_t size() const;
  [[nodiscard]] zip::Time newest_time() const { return state_->newest; }

 private:
  /// Each name's place among the files. A tree that has the same names as the one that it was made from shares it.
  struct Index {
    std::vector<FilePtr> named;  ///< only to keep the names alive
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

    /// Sets `index` and `newest`, and leaves one file of each name.
    void index_files();
  };
  std::shared_ptr<const State> state_;
};

/// Each file that cannot be installed, with the file that takes its place or that of one of its directories.
std::vector<std::pair<std::string, std::string>> find_clashes(const Tree& tree);

/// Refuses a wheel for macOS or Windows.
void require_linux(const Tree& tree);
Error pure_python();

}  // namespace wheelfix::tree
