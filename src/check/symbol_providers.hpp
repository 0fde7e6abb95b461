// Where a symbol could still come from, when no library of a load that can be seen defines it.
#pragma once

#include "check/rules.hpp"

namespace wheelfix::check {

/// The part of a load that cannot be seen.
class UnavailableLibraries {
 public:
  UnavailableLibraries(const RuleContext& context, const resolve::Load& load);

  /// Whether the symbol is a platform library's that is loaded, or plainly belongs to an unseen library.
  [[nodiscard]] bool may_define(const std::string& symbol) const;
  /// Those of which the catalogue knows how their symbols start.
  [[nodiscard]] const Strings& catalogued() const { return catalogued_; }
  /// Whether a library is missing or excluded of which nothing is known, and which may therefore define anything.
  [[nodiscard]] bool has_unknown_library() const { return has_unknown_library_; }
  [[nodiscard]] const Strings& names() const { return names_; }

 private:
  void add(const resolve::Edge& edge, const gpu::Catalogue& catalogue);

  Strings names_;  ///< with the platform's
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

  /// The likeliest one to give the root this symbol. With `within`, only that distribution's are considered.
  std::optional<Definer> definer_of(const std::string& symbol, const resolve::Library& root, const std::string& within);

 private:
  [[nodiscard]] Visibility visibility_of(const resolve::Library& library, const std::string& distribution) const;
  const std::vector<Definer>& candidates_for(const std::string& distribution);

  const RuleContext& context_;
  std::map<std::string, std::vector<Definer>> candidates_;
};

}  // namespace wheelfix::check
