#include "provenance/system_packages.hpp"

#include <sqlite3.h>

#include <functional>
#include <set>

#include "wheelfix/io/error.hpp"
#include "wheelfix/io/file.hpp"
#include "wheelfix/io/limits.hpp"
#include "wheelfix/io/trace.hpp"
#include "wheelfix/provenance/licence_texts.hpp"
#include "wheelfix/system/sysroot.hpp"

namespace wheelfix::provenance {
namespace {

// rpm's database is SQLite from rpm 4.16 on. Before that, as in manylinux_2_28, it is Berkeley DB.

using Visit = std::function<void(ByteView)>;

/// An rpm package header: a count, a size, a 16-byte index entry for each tag, and the values. Numbers are big-endian.
class Header {
 public:
  enum Tag : std::uint16_t {
    kName = 1000,
    kVersion = 1001,
    kRelease = 1002,
    kEpoch = 1003,
    kArch = 1022,
    kFileFlags = 1037,
    kSource = 1044,
    kProvides = 1047,
    kRequires = 1049,
    kDirectoryIndexes = 1116,
    kBaseNames = 1117,
    kDirectories = 1118,
  };

  explicit Header(ByteView bytes)
      : index_(slice(bytes, {8, 16 * word(bytes, 0)})), values_(slice(bytes, {8 + index_.size(), word(bytes, 4)})) {}

  [[nodiscard]] Strings texts(Tag tag) const {
    Strings texts;
    for (auto [at, left] = find(tag); left != 0; --left) at += texts.emplace_back(string_at(values_, at)).size() + 1;
    return texts;
  }

  [[nodiscard]] std::string text(Tag tag) const { return join(texts(tag), ""); }

  [[nodiscard]] std::vector<std::uint64_t> numbers(Tag tag) const {
    std::vector<std::uint64_t> numbers;
    for (auto [at, left] = find(tag); left != 0; --left, at += 4) numbers.push_back(word(values_, at));
    return numbers;
  }

 private:
  static std::uint64_t word(ByteView bytes, std::uint64_t at) { return load(bytes, at, 4, std::endian::big); }

  /// Returns the offset and the count of a tag's values.
  [[nodiscard]] Range find(Tag tag) const {
    for (std::uint64_t at = 0; at < index_.size(); at += 16) {
      if (word(index_, at) == tag) return {word(index_, at + 8), word(index_, at + 12)};
    }
    return {};
  }

  ByteView index_;
  ByteView values_;
};

void read_sqlite(const std::string& path, const Visit& visit) {
  // Opening the database as immutable avoids the lock files, which only root may create.
  const std::string uri =
      "file:" + replace_all(replace_all(replace_all(path, "%", "%25"), "?", "%3F"), "#", "%23") + "?immutable=1";
  sqlite3* opened = nullptr;
  sqlite3_open_v2(uri.c_str(), &opened, SQLITE_OPEN_READONLY | SQLITE_OPEN_URI, nullptr);
  const std::unique_ptr<sqlite3, int (*)(sqlite3*)> database(opened, sqlite3_close);
  sqlite3_stmt* prepared = nullptr;
  if (sqlite3_prepare_v2(opened, "SELECT blob FROM Packages", -1, &prepared, nullptr) != SQLITE_OK)
    throw input_error("cannot read `{}`: {}", path, sqlite3_errmsg(opened));
  const std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> query(prepared, sqlite3_finalize);
  while (sqlite3_step(prepared) == SQLITE_ROW) {
    const auto* blob = static_cast<const std::uint8_t*>(sqlite3_column_blob(prepared, 0));
    visit({blob, static_cast<std::size_t>(sqlite3_column_bytes(prepared, 0))});
  }
}

/// Reads a Berkeley DB hash database directly, as rpm now does: the library is no longer maintained under a free
/// licence. Each page has a 26-byte header, with the next page at offset 16, the item count at 20, the bytes in use at
/// 22 and the page type at 25.
void read_berkeley_db(const std::string& path, const Visit& visit) {
  constexpr std::uint64_t kHeader = 26;
  const OpenFilePtr file = OpenFile::open(path);
  const Bytes front = file->read({0, 24});
  const std::endian order = load(front, 12, 4) == 0x061561 ? std::endian::little : std::endian::big;
  const std::uint64_t page_size = load(front, 20, 4, order);
  if (load(front, 12, 4, order) != 0x061561 || page_size < 512 || page_size > 64 * kKiB)
    throw input_error("`{}` is not a Berkeley DB hash database", path);

  const auto read_chain = [&](std::uint64_t number, std::uint64_t size) {
    limits::kElfTable.enforce(size);
    Bytes value;
    while (value.size() < size) {
      const Bytes page = file->read({number * page_size, page_size});
      if (number == 0 || load(page, 22, 2, order) == 0) throw input_error("truncated record in `{}`", path);
      append(value, slice(page, {kHeader, load(page, 22, 2, order)}));
      number = load(page, 16, 4, order);
    }
    return value;
  };
  for (std::uint64_t at = page_size; at + page_size <= file->size(); at += page_size) {
    const Bytes page = file->read({at, page_size});
    if (page[25] != 13 && page[25] != 2) continue;  // the two kinds of hash page
    // Keys and values alternate. A package header is too large for the page, so it is in a chain of overflow pages.
    for (std::uint64_t item = 1; item < load(page, 20, 2, order); item += 2) {
      const std::uint64_t start = load(page, kHeader + (2 * item), 2, order);
      if (load(page, start, 1) == 3)
        visit(read_chain(load(page, start + 4, 4, order), load(page, start + 8, 4, order)));
    }
  }
}

/// The fields of an rpm package that are needed to find its licence files.
struct Licensing {
  std::string source;  ///< the source package that it was built from
  Strings provides;
  Strings requirements;
  Strings files{};
};

Licensing licensing_of(const Header& header, const Strings& files) {
  constexpr std::uint64_t kDocumentFlag = 1U << 1U;  // older packages mark their licence as documentation
  constexpr std::uint64_t kLicenceFlag = 1U << 7U;
  Licensing licensing{header.text(Header::kSource), header.texts(Header::kProvides), header.texts(Header::kRequires)};
  licensing.provides.push_back(header.text(Header::kName));
  const std::vector<std::uint64_t> flags = header.numbers(Header::kFileFlags);
  for (std::size_t i = 0; i < std::min(files.size(), flags.size()); ++i) {
    if ((flags[i] & kLicenceFlag) != 0 || ((flags[i] & kDocumentFlag) != 0 && is_named_as_licence(files[i])))
      licensing.files.push_back(files[i]);
  }
  return licensing;
}

/// Returns the licence files of `package`. A subpackage may omit them if it requires, even indirectly, a package from
/// the same source that has them.
Strings licence_files_of(const Licensing& package, const std::vector<Licensing>& all) {
  std::vector<const Licensing*> reached{&package};
  Strings files = package.files;
  for (std::size_t i = 0; i < reached.size() && package.files.empty() && !package.source.empty(); ++i) {
    for (const Licensing& other : all) {
      if (other.source != package.source || contains(reached, &other) ||
          std::ranges::find_first_of(other.provides, reached[i]->requirements) == other.provides.end())
        continue;
      reached.push_back(&other);
      for (const std::string& file : other.files) add_once(files, file);
    }
  }
  return files;
}

SystemPackage describe(const Header& header, const std::string& root) {
  SystemPackage package{"rpm/" + system_id(root), header.text(Header::kName),
                        header.text(Header::kVersion) + "-" + header.text(Header::kRelease),
                        header.text(Header::kArch)};
  if (const auto epoch = header.numbers(Header::kEpoch); !epoch.empty() && epoch[0] != 0)
    package.epoch = std::to_string(epoch[0]);
  package.root = root;
  return package;
}

Strings files_of(const Header& header) {
  const Strings directories = header.texts(Header::kDirectories);
  const std::vector<std::uint64_t> indexes = header.numbers(Header::kDirectoryIndexes);
  Strings files = header.texts(Header::kBaseNames);
  for (std::size_t i = 0; i < files.size(); ++i) {
    if (i >= indexes.size() || indexes[i] >= directories.size())
      throw input_error("invalid directory index in an rpm header");
    files[i] = directories[indexes[i]] + files[i];
  }
  return files;
}

/// Returns the rpm packages that own these resolved paths. `root` is a sysroot, or "" for the running system. Throws if
/// the database exists but is corrupt.
std::map<std::string, SystemPackage> find_in_rpm(const std::string& root, const Strings& paths) {
  std::set<std::string> names;
  for (const std::string& path : paths) names.insert(base_name(path));
  std::map<std::string, SystemPackage> owners;
  std::vector<Licensing> packages;
  std::map<std::string, std::size_t> package_of;
  const Visit visit = [&](ByteView record) {
    const Header header(record);
    const Strings files = files_of(header);
    for (const std::string& file : files) {
      // A package may list a file under `/lib64`, which is a link to `/usr/lib64`.
      const std::string path = names.contains(base_name(file)) ? real_path(root + file) : "";
      if (!contains(paths, path)) continue;
      owners.emplace(path, describe(header, root));
      package_of.emplace(path, packages.size());
    }
    packages.push_back(licensing_of(header, files));
  };
  for (const std::string& directory : {root + "/usr/lib/sysimage/rpm", root + "/var/lib/rpm"}) {
    if (!owners.empty()) break;
    if (is_file(directory + "/rpmdb.sqlite")) {
      read_sqlite(directory + "/rpmdb.sqlite", visit);
    } else if (is_file(directory + "/Packages")) {
      read_berkeley_db(directory + "/Packages", visit);
    }
  }
  for (auto& [path, owner] : owners) owner.licence_files = licence_files_of(packages[package_of.at(path)], packages);
  return owners;
}

using Owners = std::map<std::string, SystemPackage>;

/// Returns the value that follows `key` at the start of a line.
std::string field_of(std::string_view text, const std::string& key) {
  const std::size_t at = text.starts_with(key) ? 0 : text.find("\n" + key);
  if (at == std::string_view::npos) return "";
  text.remove_prefix(at + key.size() + (text.starts_with(key) ? 0 : 1));
  return std::string(text.substr(0, text.find('\n')));
}

/// Returns the paths under which a database may list a file. If `/lib` is a symlink to `/usr/lib`, it may use either.
Strings spellings_of(const std::string& path) {
  const bool merged = path.starts_with("/usr/") && real_path(path.substr(4)) == path;
  return merged ? Strings{path, path.substr(4)} : Strings{path};
}

/// Reads apk's database. Each package is a paragraph, in which an `F:` line names a directory and the `R:` lines after
/// it name its files.
void find_in_apk(const Strings& paths, const std::string& system, Owners& owners) {
  std::map<std::string, std::string> wanted;
  for (const std::string& path : paths) {
    for (const std::string& spelling : spellings_of(path)) wanted[spelling] = path;
  }
  SystemPackage package{"apk/" + system, "", ""};
  std::string directory;
  for (const std::string& line : split_nonempty(read_text_or_empty("/lib/apk/db/installed"), "\n")) {
    const std::string value = line.substr(std::min<std::size_t>(2, line.size()));
    if (line.starts_with("P:")) package.name = value;
    if (line.starts_with("V:")) package.version = value;
    if (line.starts_with("A:")) package.architecture = value;
    if (line.starts_with("F:")) directory = "/" + value;
    if (!line.starts_with("R:")) continue;
    if (const auto found = wanted.find(join_path(directory, value)); found != wanted.end())
      owners.emplace(found->second, package);
  }
}

/// `stem` is the name of the package's `.list` file without that suffix, such as "zlib1g:amd64" or "bash".
SystemPackage describe_deb(const std::string& stem, const std::string& status, const std::string& system) {
  const Strings parts = split(stem, ":");
  SystemPackage package{"deb/" + system, parts.at(0), ""};
  const std::string heading = "\nPackage: " + package.name + "\n";
  for (std::size_t at = status.find(heading); at != std::string::npos; at = status.find(heading, at + 1)) {
    const std::string_view paragraph = std::string_view(status).substr(at, status.find("\n\n", at) - at);
    package.version = field_of(paragraph, "Version: ");
    package.architecture = field_of(paragraph, "Architecture: ");
    if (parts.size() == 1 || parts[1] == package.architecture) break;
  }
  package.licence_files = {"/usr/share/doc/" + package.name + "/copyright"};
  return package;
}

/// Finds the owners of all `paths` in one pass over dpkg's file lists.
void find_in_dpkg(Strings paths, const std::string& system, Owners& owners) {
  const std::string status = "\n" + read_text_or_empty("/var/lib/dpkg/status");
  std::map<std::string, Strings> spellings;
  for (const std::string& path : paths) spellings[path] = spellings_of(path);
  for (const std::string& list : Sysroot().glob("/var/lib/dpkg/info", "?*.list")) {
    if (paths.empty()) break;
    const std::string files = read_text_or_empty(list);
    const auto is_listed = [&](const std::string& spelling) { return has(files, "\n" + spelling + "\n"); };
    std::erase_if(paths, [&](const std::string& path) {
      if (std::ranges::none_of(spellings[path], is_listed)) return false;
      owners.emplace(path, describe_deb(base_name(list.substr(0, list.rfind('.'))), status, system));
      return true;
    });
  }
}

/// Returns the nearest ancestor of `path` that has an rpm database, or "" for the running system.
std::string root_of(const std::string& path) {
  for (std::string root = directory_of(path); root.size() > 1; root = directory_of(root)) {
    if (is_directory(root + "/var/lib/rpm") || is_directory(root + "/usr/lib/sysimage/rpm")) return root;
  }
  return "";
}

}  // namespace

std::string system_id(const std::string& root) {
  const std::string id = lower(replace_all(field_of(read_text_or_empty(root + "/etc/os-release"), "ID="), "\"", ""));
  return id.empty() || id.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789._-") != std::string::npos ? "linux"
                                                                                                            : id;
}

Owners find_system_packages(const Strings& paths) {
  Owners owners;
  Strings system_paths;
  std::map<std::string, Strings> by_root;
  for (const std::string& path : paths) {
    if (matches_any({"/usr/*", "/lib*", "/opt/*"}, path)) system_paths.push_back(path);
    by_root[root_of(path)].push_back(path);
  }
  if (!system_paths.empty()) {
    find_in_apk(system_paths, system_id(""), owners);
    find_in_dpkg(system_paths, system_id(""), owners);
  }
  for (const auto& [root, files] : by_root) {
    try {
      owners.merge(find_in_rpm(root, files));
    } catch (const Error& error) {
      trace("skipping the rpm database: {}", error.what());
    }
  }
  return owners;
}

}  // namespace wheelfix::provenance
