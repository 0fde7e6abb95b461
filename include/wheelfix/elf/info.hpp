// All that wheelfix needs to know of an ELF file, in far less memory than the file takes.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "wheelfix/elf/image.hpp"
#include "wheelfix/io/content.hpp"
#include "wheelfix/io/text.hpp"

namespace wheelfix::elf {

// What stays the same when a file is stripped or edited.

/// The linker's hash of the file, or nothing if it has none.
Bytes build_id(Reader& reader, const Image& image);

/// Sixteen hex digits that tell a build from others, and that no edit changes: of its build ID, or else of its code.
std::string build_mark(const Content& content);

/// Whether two ELF files may come from one link. They do not if their build IDs differ, or without those, their code.
bool may_be_same_build(const Content& one, const Content& other);

/// What a library must share with the program that loads it.
struct Target {
  Format format;
  Word code = 0;
  bool operator==(const Target&) const = default;
};

enum class Stack : std::uint8_t { unmarked, plain, executable };

/// What the loader is told, and what an edit can change.
struct Linkage {
  Strings needed{};
  std::optional<std::string> soname{};
  std::optional<std::string> rpath{};
  std::optional<std::string> runpath{};
  std::optional<std::string> interpreter{};
  bool no_default_lib = false;
  Stack stack = Stack::unmarked;

  /// The search path in force: DT_RUNPATH hides DT_RPATH.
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
  std::string version{};  ///< with `file`, empty if the symbol has no version
  std::string file{};
  bool weak = false;
  bool copied = false;  ///< a program's variable, which may be a copy of a library's

  [[nodiscard]] std::string spelled() const { return version.empty() ? name : name + "@" + version; }
  bool operator==(const Import&) const = default;
};

/// The defined symbols, as 64-bit hashes: a large library has hundreds of thousands, with long names.
class Exports {
 public:
  void add(std::string_view name, std::string_view version);
  void seal();
  /// As for the loader, a definition with no version serves any version.
  [[nodiscard]] bool provides(std::string_view name, std::string_view version = {}) const;
  [[nodiscard]] std::size_t size() const { return keys_.size() / 2; }
  bool operator==(const Exports&) const = default;

 private:
  std::vector<std::uint64_t> keys_;
};

/// What a loader may refuse a file for, or what loading it does to the process.
struct LoaderRequirements {
  Strings header_faults{};  ///< that only glibc minds
  bool bind_now = false;
  bool no_dlopen = false;
  bool packed_relocations = false;  ///< DT_RELR
  Word page_size = 0;               ///< the largest that its segments can be mapped with
  Word static_tls = 0;              ///< bytes of thread-local data that must lie in the block that a thread starts with
  bool flushes_subnormals = false;  ///< it has the start-up code that linking with fast math adds

  bool operator==(const LoaderRequirements&) const = default;
};

/// Which `std::string` its exports show, if any.
enum class StringAbi : std::uint8_t { unknown, old, cxx11 };

struct ElfInfo {
  Target machine;
  Word flags = 0;
  std::uint8_t os_abi = 0;
  bool program = false;
  bool dynamic = false;  ///< it is loaded by a loader: not static, and not split-off debug data
  Linkage linkage{};
  std::vector<VersionNeed> version_needs{};
  Strings versions_defined{};
  std::vector<Import> imports{};
  Exports exports{};
  unsigned isa_level = 1;  ///< x86-64-v2 and so on
  Word debug_bytes = 0;
  Strings faults{};
  Strings filters{};  ///< DT_FILTER: the loader treats these as needed
  Strings modules{};  ///< the names that it defines a Python module's init function for; the first few
  StringAbi string_abi = StringAbi::unknown;
  LoaderRequirements demands{};

  bool operator==(const ElfInfo&) const = default;
};
using ElfInfoPtr = std::shared_ptr<const ElfInfo>;

/// Null unless the content is a program or a shared library. Throws if it is a damaged one.
ElfInfoPtr read_elf_info(const Content& content);

}  // namespace wheelfix::elf
