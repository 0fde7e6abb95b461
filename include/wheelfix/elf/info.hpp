// A summary of everything that wheelfix needs to know about an ELF file, which uses far less memory than the file.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "wheelfix/elf/image.hpp"
#include "wheelfix/io/content.hpp"
#include "wheelfix/io/text.hpp"

namespace wheelfix::elf {

// Build identity, which does not change when a file is stripped or edited.

/// Returns the GNU build ID, or an empty value if the file has none.
Bytes build_id(Reader& reader, const Image& image);

/// Returns 16 hex digits that identify a build. They come from the build ID or else a hash of `.text`, which no edit
/// changes. A file with neither is hashed whole.
std::string build_fingerprint(const Content& content);

/// Returns false if the files come from different builds: their build IDs differ or, if either has none, their code
/// does.
bool may_be_same_build(const Content& one, const Content& other);

/// The ELF class, byte order and machine, which must match between a library and the executable that loads it.
struct Target {
  Format format;
  Word code = 0;
  bool operator==(const Target&) const = default;
};

enum class Stack : std::uint8_t { unmarked, plain, executable };

/// The dynamic linking settings that an edit can change.
struct Linkage {
  Strings needed{};
  std::optional<std::string> soname{};
  std::optional<std::string> rpath{};
  std::optional<std::string> runpath{};
  std::optional<std::string> interpreter{};
  bool no_default_lib = false;
  Stack stack = Stack::unmarked;

  /// Returns the effective library search path. DT_RUNPATH overrides DT_RPATH.
  [[nodiscard]] std::string search_path() const { return runpath.value_or(rpath.value_or("")); }
  bool operator==(const Linkage&) const = default;
};

struct VersionNeed {
  std::string file;
  std::string version;
  bool weak = false;

  bool operator==(const VersionNeed&) const = default;
};

struct Import {
  std::string name;
  std::string version{};  ///< this and `file` are empty if the symbol is unversioned
  std::string file{};
  bool weak = false;
  bool copied = false;   ///< a variable in an executable, which may be a copy relocation of a library's
  bool is_data = false;  ///< a variable or a thread-local variable, by its symbol type

  [[nodiscard]] std::string spelled() const { return version.empty() ? name : name + "@" + version; }
  bool operator==(const Import&) const = default;
};

/// The defined symbols, as 64-bit hashes: a large library has hundreds of thousands, with long names.
class Exports {
 public:
  void add(std::string_view name, std::string_view version);
  void seal();
  /// Returns true if the symbol is defined. As in ld.so, an unversioned definition satisfies any version.
  [[nodiscard]] bool provides(std::string_view name, std::string_view version = {}) const;
  [[nodiscard]] std::size_t size() const { return keys_.size() / 2; }
  bool operator==(const Exports&) const = default;

 private:
  std::vector<std::uint64_t> keys_;
};

/// Properties that can make a loader reject a file, and side effects that loading the file has on the process.
struct LoaderRequirements {
  Strings header_errors{};  ///< noun phrases for ELF header errors, which only glibc rejects
  bool bind_now = false;
  bool no_dlopen = false;
  bool packed_relocations = false;  ///< DT_RELR
  Word page_size = 0;               ///< the largest page size with which the segments can be mapped
  Word static_tls = 0;              ///< bytes of thread-local data that must be in the static TLS block
  bool flushes_subnormals = false;  ///< has the start-up code that linking with `-ffast-math` adds

  bool operator==(const LoaderRequirements&) const = default;
};

/// The `std::string` ABI that a file's exported symbols use, if any.
enum class StringAbi : std::uint8_t { unknown, old, cxx11 };

struct ElfInfo {
  Target machine;
  Word flags = 0;
  std::uint8_t os_abi = 0;
  bool program = false;
  bool dynamic = false;  ///< dynamically linked: not static, and not a separate debug file
  Linkage linkage{};
  std::vector<VersionNeed> version_needs{};
  Strings versions_defined{};
  std::vector<Import> imports{};
  Exports exports{};
  unsigned isa_level = 1;  ///< x86-64-v2 and so on
  Word debug_bytes = 0;
  Strings faults{};
  Strings filters{};      ///< DT_FILTER entries, which the loader treats like DT_NEEDED
  Strings auxiliaries{};  ///< DT_AUXILIARY entries, which the loader skips if they are missing
  Strings modules{};      ///< the first few Python modules for which the file defines an init function
  StringAbi string_abi = StringAbi::unknown;
  LoaderRequirements demands{};

  bool operator==(const ElfInfo&) const = default;
};
using ElfInfoPtr = std::shared_ptr<const ElfInfo>;

/// Returns null unless the content is an executable or a shared library. Throws if it is one but is corrupt.
ElfInfoPtr read_elf_info(const Content& content);

}  // namespace wheelfix::elf
