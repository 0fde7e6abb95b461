// The transitive dependencies of a wheel's files, with each file listed once, and the references between them.
#pragma once

#include "bundle/classify.hpp"

namespace wheelfix::bundle {

/// An index into `Closure::components`.
using ComponentId = std::size_t;

struct Reference {
  std::string name;
  resolve::Need need;
  resolve::DependencyKind kind;
  resolve::Reason reason;
  std::optional<ComponentId> target;  ///< empty if no wheel contains the library
  /// True if the name resolves to different files for different top-level binaries, as when `cpu/` and `gpu/` variants
  /// share a library.
  bool varies = false;
};

/// An executable or library. It is the wheel's own, will be bundled, or is linked: provided by another wheel.
struct Component {
  resolve::LibraryPtr library;
  resolve::DependencyKind kind;
  std::string name;  ///< the file name; for a bundled library, without a hash
  bool vendor = false;
  /// The names by which dlopen or an unmodifiable file requests the library. Each must keep working.
  Strings fixed_names{};
  bool is_variant = false;     ///< it is one of the targets of a reference that `varies`
  bool for_program = false;    ///< an executable loads it
  bool starts_python = false;  ///< it is loaded with code that embeds Python, and so still needs libpython
  bool only_as_plugin = true;  ///< nothing fails if it does not load
  std::vector<Reference> references{};
  /// For a top-level binary, the copies that it must load of those libraries that exist several times under one name.
  std::vector<ComponentId> chosen{};
  Strings opened_as{};               ///< the names by which files appear to dlopen it, although it gets a hashed name
  std::vector<ComponentId> opens{};  ///< the renamed libraries that it appears to dlopen
  Strings kept_paths{};              ///< the RPATH entries that are kept although they point outside every wheel

  [[nodiscard]] bool is_bundled() const {
    return kind == resolve::DependencyKind::vendor || kind == resolve::DependencyKind::other;
  }
  [[nodiscard]] bool keeps_name(const Options& options) const {
    return vendor || !fixed_names.empty() || matches_any(options.keep_name, name);
  }
  [[nodiscard]] bool is_linked() const { return kind == resolve::DependencyKind::linked; }
  [[nodiscard]] bool is_own() const { return kind == resolve::DependencyKind::own; }
};

struct Closure {
  std::vector<Component> components;
  std::vector<Reference> included;  ///< the libraries that are opened with dlopen, such as those of `--include`
  Findings findings;

  [[nodiscard]] const Component& operator[](ComponentId id) const { return components[id]; }
  [[nodiscard]] std::size_t size() const { return components.size(); }
  /// Returns the `included` references, followed by those of each component.
  [[nodiscard]] std::vector<const Reference*> all_references() const;
  /// Returns `root` and its transitive dependencies.
  [[nodiscard]] std::vector<ComponentId> reached_from(ComponentId root) const;
};

/// Returns the linked libraries that the wheel's files will depend on or dlopen, plus the linked dependencies of the
/// vendor libraries among them.
std::vector<resolve::LibraryPtr> linked_libraries(const Closure& closure);

/// Throws if a DT_NEEDED library or a required dlopen dependency cannot be found.
Closure find_closure(const resolve::Installation& wheel, const resolve::ExternalLibraries& external,
                     const Strings& include, Classifier& classifier, const Options& options);

}  // namespace wheelfix::bundle
