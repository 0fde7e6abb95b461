// The edits that a user can ask for.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <set>

#include "wheelfix/gpu/arch.hpp"

namespace wheelfix::plan {

using StringPairs = std::vector<std::pair<std::string, std::string>>;

/// A new name and version. An empty part keeps its value.
struct Identity {
  std::string name{};
  std::string version{};
  std::string label{};  ///< the local version label, which follows the `+`

  bool operator==(const Identity&) const = default;
};

/// New tags. A list replaces the wheel's tags, unless its first tag starts with `+` to add, or `-` to remove.
struct TagEdits {
  Strings pythons{};
  Strings abis{};
  Strings platforms{};  ///< may be just `kAutoTag`

  bool operator==(const TagEdits&) const = default;
};
constexpr const char* kAutoTag = "auto";

/// The edits that apply only to a wheel, and to a wheel for any platform.
struct PackageEdits {
  Identity identity;
  TagEdits tags;
  Strings merge;
  StringPairs move_files;
  StringPairs add_files;
  StringPairs remove_metadata;  ///< fields, each with a glob for its values
  StringPairs set_metadata;
  Strings remove_requires;
  Strings add_requires;

  [[nodiscard]] bool changes_files() const { return !merge.empty() || !move_files.empty() || !add_files.empty(); }
  [[nodiscard]] bool changes_fields() const { return !set_metadata.empty() || !remove_metadata.empty(); }
  [[nodiscard]] bool changes_requirements() const { return !add_requires.empty() || !remove_requires.empty(); }
  bool operator==(const PackageEdits&) const = default;
};

/// The edits of one table of the configuration, or those of the command line.
struct Edits {
  Strings only;                                                  ///< globs for the files to edit; all if empty
  Strings keep;                                                  ///< globs for the files to leave unchanged
  std::shared_ptr<const std::set<std::string>> protected_files;  ///< more files to leave unchanged, by exact name

  Strings remove_needed;
  Strings add_needed;
  StringPairs replace_needed;
  std::optional<std::string> soname;
  std::optional<std::string> interpreter;
  std::optional<std::string> set_rpath;
  Strings add_rpath;
  bool remove_rpath = false;
  bool shrink_rpath = false;
  std::string allowed_rpath_prefixes;
  bool force_rpath = false;
  bool no_default_lib = false;
  bool set_execstack = false;
  bool clear_execstack = false;
  Strings clear_symbol_version;
  std::map<std::string, std::string> rename_symbols;
  std::optional<std::uint8_t> os_abi;
  bool add_debug_tag = false;
  std::uint64_t page_size = 0;
  bool strip = false;
  std::string split_debug;  ///< the directory for debug files
  gpu::ArchList keep_arch;
  bool recompress = false;
  std::optional<int> zstd_level;
  std::string driver;  ///< the oldest NVIDIA driver that must work, or `gpu::kNoDriver`

  Strings remove_files;
  Strings stub;
  Strings optional;
  PackageEdits package;

  bool force = false;
  bool missing_ok = false;
  bool modify_vendor = false;

  // `slim` sets these two. They affect only how findings are reported.
  bool is_default_strip = false;                               ///< vendor files are expected to be skipped
  std::shared_ptr<const std::set<std::string>> dropped_files;  ///< the files that `--drop` removed

  [[nodiscard]] bool changes_path() const {
    return set_rpath || !add_rpath.empty() || remove_rpath || shrink_rpath || force_rpath;
  }
  [[nodiscard]] bool changes_linkage() const;
  [[nodiscard]] bool strips() const { return strip || !split_debug.empty(); }
  [[nodiscard]] bool changes_device_code() const { return recompress || !keep_arch.empty(); }
  [[nodiscard]] bool slims() const { return strips() || changes_device_code(); }
  [[nodiscard]] bool changes_elf() const { return changes_linkage() || slims(); }
  [[nodiscard]] bool changes_package() const { return package != PackageEdits{}; }
  [[nodiscard]] bool changes_libraries() const { return !remove_files.empty() || !stub.empty() || !optional.empty(); }
  [[nodiscard]] bool changes_wheel() const { return changes_libraries() || changes_package(); }
  [[nodiscard]] bool selects(const std::string& member) const;

  /// Returns only the edits that make a file smaller, or loadable at all. They apply to every bundled library.
  [[nodiscard]] Edits for_every_library() const;
  /// Returns only the edits that need no ELF file, with `missing_ok` set.
  [[nodiscard]] Edits for_pure_wheel() const;
  /// Returns all edits except those that make a file smaller.
  [[nodiscard]] Edits without_slimming() const;
  // Each of these returns one kind of edit, with the same file selection and the same overrides, such as `force`.
  [[nodiscard]] Edits only_stubs() const;
  [[nodiscard]] Edits only_removals() const;
  [[nodiscard]] Edits only_device_code() const;
  /// The result has `strip` set, even if these edits do not.
  [[nodiscard]] Edits only_stripping() const;
};

/// Sets of edits, which are applied in order.
using EditSteps = std::vector<Edits>;

/// Returns true if any step that selects `member` has `flag` set.
bool is_on_for(const EditSteps& steps, bool Edits::* flag, const std::string& member);

}  // namespace wheelfix::plan
