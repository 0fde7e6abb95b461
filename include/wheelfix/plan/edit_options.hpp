// The edits that a user can ask for.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <set>

#include "wheelfix/gpu/arch.hpp"

namespace wheelfix::plan {

/// The value of `--driver` for an installation that will never have a GPU.
constexpr std::string_view kNoDriver = "none";

/// The edits of one table of the configuration, or those of the command line.
struct Edits {
  Strings only;                                                  ///< the members that these apply to; all if empty
  Strings keep;                                                  ///< those that they leave alone
  std::shared_ptr<const std::set<std::string>> protected_files;  ///< more to leave alone, by their exact names

  Strings remove_needed;
  Strings add_needed;
  std::vector<std::pair<std::string, std::string>> replace_needed;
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
  std::string split_debug;  ///< a directory
  gpu::ArchList keep_arch;
  bool recompress = false;
  std::optional<int> zstd_level;
  std::string driver;  ///< the oldest NVIDIA driver that must work, or `kNoDriver`

  Strings remove_files;
  Strings stub;
  Strings add_requires;
  Strings remove_requires;
  std::string local_version;

  bool force = false;
  bool missing_ok = false;
  bool modify_vendor = false;

  [[nodiscard]] bool changes_path() const {
    return set_rpath || !add_rpath.empty() || remove_rpath || shrink_rpath || force_rpath;
  }
  [[nodiscard]] bool changes_linkage() const;
  [[nodiscard]] bool strips() const { return strip || !split_debug.empty(); }
  [[nodiscard]] bool changes_device_code() const { return recompress || !keep_arch.empty(); }
  [[nodiscard]] bool slims() const { return strips() || changes_device_code(); }
  [[nodiscard]] bool changes_elf() const { return changes_linkage() || slims(); }
  [[nodiscard]] bool changes_requirements() const { return !add_requires.empty() || !remove_requires.empty(); }
  [[nodiscard]] bool changes_wheel() const {
    return !remove_files.empty() || !stub.empty() || changes_requirements() || !local_version.empty();
  }
  [[nodiscard]] bool selects(const std::string& member) const;

  /// Only those that make a file smaller, or make it loadable at all. These reach every library that is bundled.
  [[nodiscard]] Edits for_every_library() const;
  /// Only those that need no ELF file, with no complaint if they match nothing.
  [[nodiscard]] Edits for_pure_wheel() const;
  /// All but those that make a file smaller.
  [[nodiscard]] Edits without_slimming() const;
  // One kind of edit alone, for the same files and with the same rights.
  [[nodiscard]] Edits only_stubs() const;
  [[nodiscard]] Edits only_removals() const;
  [[nodiscard]] Edits only_device_code() const;
  /// It strips, whether or not these do.
  [[nodiscard]] Edits only_stripping() const;
};

/// Sets of edits, which apply one after the other.
using EditSteps = std::vector<Edits>;

/// Whether a step that selects the member has this switch on.
bool is_on_for(const EditSteps& steps, bool Edits::* flag, const std::string& member);

}  // namespace wheelfix::plan
