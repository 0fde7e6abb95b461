// Requirements whose wheels were not passed to `check`, and the libraries that they probably provide.
#pragma once

#include "wheelfix/resolve/graph.hpp"
#include "wheelfix/resolve/installation.hpp"

namespace wheelfix::check {

struct LikelyProvider {
  std::string requirement;  ///< the distribution's name
  std::string extra;        ///< the extra that requires the distribution, if any
  bool by_name;             ///< guessed from the name alone, so its other libraries are unknown
  bool is_known = false;    ///< the evidence leaves no real doubt
  bool is_required = true;  ///< false for the package whose plugins the wheel contains
};

class MissingPackages {
 public:
  MissingPackages(const resolve::Installation& installation, const gpu::Catalogue& catalogue, const std::string& arch);

  /// Returns the missing requirement that probably provides the library, or null.
  const LikelyProvider* provider_of(const std::string& library);
  /// Does the same for an unresolved dependency, and also uses the searched directories as evidence.
  const LikelyProvider* provider_of(const resolve::Dependency& missing);
  /// Returns true if the catalogue says that an extra installs the library in one of the searched directories.
  [[nodiscard]] bool is_found_with_extra(const resolve::Dependency& missing) const;

 private:
  struct MissingRequirement {
    std::string name;
    std::string extra;
    resolve::CatalogueProviders providers;
    bool is_bounded;  ///< the specifier has an upper bound
    std::string by;   ///< the distribution that requires it
  };

  void add_requirements_of(const wheel::Package& package, const std::string& arch);
  [[nodiscard]] bool is_imported(const MissingRequirement& requirement) const;
  [[nodiscard]] bool is_of_newest_cuda(const std::string& library) const;
  const LikelyProvider* plugin_host_of(const resolve::Dependency& missing);
  [[nodiscard]] std::optional<LikelyProvider> look_up(const std::string& library) const;
  [[nodiscard]] std::optional<LikelyProvider> provider_of_directory(const std::string& directory) const;

  const resolve::Installation& installation_;
  const gpu::Catalogue& catalogue_;
  std::vector<MissingRequirement> requirements_;
  std::optional<LikelyProvider> split_package_;  ///< the other half of a project that is split over two wheels
  std::optional<LikelyProvider> parent_;         ///< the pinned project that the wheel is a plugin of
  std::map<std::string, std::optional<LikelyProvider>> by_library_;
  std::map<std::string, std::optional<LikelyProvider>> by_directory_;
  std::map<std::string, LikelyProvider> plugin_hosts_;
};

/// Returns true for an extra such as `test` or `docs`, which needs all sorts of things that users never install.
bool is_development_extra(const std::string& extra);

/// Returns the name in lower case, without `lib`, suffix, hash or separators: "tvmffi" for `libtvm_ffi.so.1`.
std::string bare_name(const std::string& library);

}  // namespace wheelfix::check
