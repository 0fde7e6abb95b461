// Finds where a symbol could still come from when no available library of a load defines it.
#pragma once

#include "check/rules.hpp"

namespace wheelfix::check {

/// Returns the driver or vendor library whose prefixes match the symbol best, or "". Only the groups that list
/// `dlopened-drivers` are searched, because the dependencies of other libraries are unknown.
std::string catalogued_definer_of(const std::string& symbol, const gpu::Catalogue& catalogue);

/// The libraries of a load whose contents are not available: platform, driver, excluded and missing libraries, and
/// those of wheels that were not given.
class UnavailableLibraries {
 public:
  UnavailableLibraries(const RuleContext& context, const resolve::Load& load);

  /// Returns true if a loaded platform library defines the symbol, or if its name clearly belongs to one of these
  /// libraries.
  [[nodiscard]] bool may_define(const std::string& symbol) const;
  /// Returns true if one of these libraries may have a DT_NEEDED entry for the NVIDIA library `name`.
  [[nodiscard]] bool may_load(const std::string& name, const gpu::Catalogue& catalogue) const;
  /// Returns the libraries that could plausibly define a symbol, which excludes platform and unknown libraries.
  [[nodiscard]] const Strings& catalogued() const { return catalogued_; }
  /// Returns true if a missing or excluded library is unknown to the catalogue, and so could define any symbol.
  [[nodiscard]] bool has_unknown_library() const { return has_unknown_library_; }
  [[nodiscard]] const Strings& names() const { return names_; }

 private:
  void add(const resolve::Edge& edge, const gpu::Catalogue& catalogue);

  Strings names_;  ///< includes platform libraries
  Strings catalogued_;
  Strings prefixes_;
  Strings bare_names_;
  bool has_unknown_library_ = false;
};

/// The libraries of the installation that are not in a load, and might have been loaded before it.
class GlobalScopeCandidates {
 public:
  enum class Visibility : std::uint8_t { global, loaded, not_loaded };
  struct Definer {
    resolve::LibraryPtr library;
    Visibility visibility;
  };

  explicit GlobalScopeCandidates(const RuleContext& context) : context_(context) {}

  /// Returns the library most likely to provide `symbol` to `root`. A non-empty `within` limits the search to that
  /// distribution.
  std::optional<Definer> definer_of(const std::string& symbol, const resolve::Library& root, const std::string& within);
  /// Returns true if Python code may put the library `name`, which is not available, in the global scope before `root`.
  bool may_be_global(const std::string& name, const resolve::Library& root);

 private:
  [[nodiscard]] Visibility visibility_of(const resolve::Library& library, const std::string& distribution) const;
  const std::vector<Definer>& candidates_for(const std::string& distribution);

  const RuleContext& context_;
  std::map<std::string, std::vector<Definer>> candidates_;
};

}  // namespace wheelfix::check
