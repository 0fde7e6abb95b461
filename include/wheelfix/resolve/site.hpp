// An imagined installation: the wheel, the wheels beside it, and what the catalogue says that its requirements bring.
#pragma once

#include <map>
#include <set>

#include "wheelfix/resolve/provider.hpp"

namespace wheelfix::resolve {

class Site {
 public:
  void add(const Contents& contents);
  void add(const ProviderPtr& provider);
  void promise(const gpu::Distribution& distribution);
  /// Promises what the requirements bring, and what those require, except for distributions that are here already.
  void promise_required(const std::vector<wheel::Requirement>& requirements, const gpu::Catalogue& catalogue);

  /// The wheel's own programs and libraries, in the order of the archive.
  [[nodiscard]] const std::vector<LibraryPtr>& own() const { return own_; }
  [[nodiscard]] const std::vector<ProviderPtr>& providers() const { return providers_; }
  [[nodiscard]] const std::vector<const gpu::Distribution*>& promised() const { return promised_; }

  /// The file at a location, whatever it holds, or null.
  [[nodiscard]] LibraryPtr at(const std::string& location) const;
  /// Where a file whose name matches lies or is promised: the wheel's own first.
  [[nodiscard]] Strings locate(const std::string& glob) const;

  /// The provider that has a file at this location, or null.
  [[nodiscard]] Provider* provider_of(const std::string& location) const;
  /// Resolves `..` as the kernel would: nothing, if it steps back out of a directory that does not exist.
  [[nodiscard]] std::optional<std::string> walk(const std::string& path) const;

 private:
  void add_location(const std::string& location);
  void add_directory(std::string directory);

  std::vector<LibraryPtr> own_;
  std::vector<ProviderPtr> providers_;
  std::vector<const gpu::Distribution*> promised_;
  mutable std::map<std::string, LibraryPtr> libraries_;  ///< promised ones are made when first asked for
  std::map<std::string, Strings> by_name_;
  std::set<std::string> directories_;
};

/// The catalogue's distributions that a requirement installs directly: by its name, or by an extra of `cuda-toolkit`.
std::vector<const gpu::Distribution*> supplied_by(const wheel::Requirement& requirement,
                                                  const gpu::Catalogue& catalogue);

}  // namespace wheelfix::resolve
