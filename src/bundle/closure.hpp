// All that a wheel's files reach, each file once, and how each refers to the others.
#pragma once

#include "bundle/classify.hpp"

namespace wheelfix::bundle {

/// A position in `Closure::components`.
using ComponentId = std::size_t;

struct Reference {
  std::string name;
  resolve::Need need;
  resolve::DependencyKind kind;
  resolve::Reason reason;
  std::optional<ComponentId> target;  ///< none for what stays outside every wheel
  /// It leads to different files under different roots, as with `cpu/` and `gpu/` variants that share a library.
  bool varies = false;
};

/// A program or library: the wheel's own, one to be bundled, or one that stays in another wheel.
struct Component {
  resolve::LibraryPtr library;
  resolve::DependencyKind kind;
  std::string name;  ///< its file name; for one to be bundled, without a hash
  bool vendor = false;
  /// The names by which dlopen or a file that cannot be edited asks for it. Each must go on working.
  Strings fixed_names{};
  bool is_variant = false;     ///< it is one of the targets of a reference that varies
  bool for_program = false;    ///< a program loads it
  bool starts_python = false;  ///< it is loaded with code that embeds Python, and so has no interpreter to rely on
  bool only_as_plugin = true;  ///< nothing fails if it does not load
  std::vector<Reference> references{};
  /// Of a root: the files that it loads and that have a namesake, which must not take their place.
  std::vector<ComponentId> chosen{};
  Strings opened_as{};               ///< the names by which files seem to dlopen it, though it gets a hashed one
  std::vector<ComponentId> opens{};  ///< those that it seems to open so
  Strings kept_paths{};              ///< the entries of its search path that stay though they lead to no wheel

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
  std::vector<Reference> included;  ///< what nothing lists, and so is opened by name
  Findings findings;

  [[nodiscard]] const Component& operator[](ComponentId id) const { return components[id]; }
  [[nodiscard]] std::size_t size() const { return components.size(); }
  /// The included ones, and then those of each component.
  [[nodiscard]] std::vector<const Reference*> all_references() const;
  /// A component, and all that it leads to.
  [[nodiscard]] std::vector<ComponentId> reached_from(ComponentId root) const;
};

/// The linked libraries that the wheel's files will list or open, with those that vendor libraries among them need.
std::vector<resolve::LibraryPtr> linked_libraries(const Closure& closure);

/// Throws if a library or a required companion cannot be found.
Closure find_closure(const resolve::Installation& wheel, const resolve::ExternalLibraries& external,
                     const Strings& include, Classifier& classifier, const Options& options);

}  // namespace wheelfix::bundle
