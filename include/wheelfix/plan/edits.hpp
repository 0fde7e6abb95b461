// The edits that a user can ask for, and what each means for one ELF file.
#pragma once

#include <functional>
#include <optional>

#include "wheelfix/elf/edit.hpp"
#include "wheelfix/gpu/arch.hpp"
#include "wheelfix/resolve/host.hpp"
#include "wheelfix/resolve/usage.hpp"

namespace wheelfix::plan {

struct Edits {
  Strings only;  ///< the members that these apply to; all if empty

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
  std::uint64_t page_size = 0;
  bool strip = false;
  gpu::ArchList keep_arch;

  Strings remove_files;
  Strings add_requires;
  Strings remove_requires;

  bool force = false;
  bool missing_ok = false;
  bool modify_vendor = false;

  [[nodiscard]] bool changes_path() const {
    return set_rpath || !add_rpath.empty() || remove_rpath || shrink_rpath || force_rpath;
  }
  [[nodiscard]] bool changes_linkage() const;
  [[nodiscard]] bool changes_elf() const { return changes_linkage() || strip || !keep_arch.empty(); }
  [[nodiscard]] bool changes_wheel() const {
    return !remove_files.empty() || !add_requires.empty() || !remove_requires.empty();
  }
  [[nodiscard]] bool selects(const std::string& member) const { return only.empty() || selected_by(only, member); }
  /// A glob matches a member by its whole name or by its file name.
  static bool selected_by(const Strings& globs, const std::string& member);
};

/// What every step of planning works with.
struct Context {
  const gpu::Catalogue& catalogue;
  resolve::Host& host;
  Workers& workers;
  Notes& notes;
  Strings from{};  ///< where the user said that libraries are
};

/// What the edits ask of a file, with patchelf's meaning. Those that do not apply to its kind are left out.
elf::Changes changes_for(const Edits& edits, const resolve::Library& file, const Context& context);

/// Refuses to remove a library that a symbol comes from, and warns where there is no telling.
/// `siblings` are the libraries of the wheel that the file goes on loading.
void require_unused(const resolve::Library& file, const elf::Changes& changes,
                    const std::vector<resolve::LibraryPtr>& siblings, const resolve::Lookup& lookup,
                    const Context& context);

/// Applies changes to a member, naming it in any error or note.
void apply(resolve::Member& member, const elf::Changes& changes, Notes& notes);
/// Applies `--strip` and `--keep-arch`. Returns the named GPUs that the member has code for.
gpu::Archs slim(resolve::Member& member, const Edits& edits, Notes& notes);

}  // namespace wheelfix::plan
