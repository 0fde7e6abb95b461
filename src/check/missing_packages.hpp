// Requirements whose wheels the gate was not given, and the libraries that they probably supply.
#pragma once

#include "wheelfix/resolve/graph.hpp"
#include "wheelfix/resolve/installation.hpp"

namespace wheelfix::check {

struct LikelyProvider {
  std::string requirement;  ///< its name
  std::string extra;        ///< that it belongs to, if any
  bool by_name;             ///< only its name suggests it, so nothing is known of what else it brings
  bool is_known = false;    ///< the signs leave no real doubt
  bool is_required = true;  ///< or else it is the package whose plugins the wheel holds
};

class MissingPackages {
 public:
  MissingPackages(const resolve::Installation& installation, const gpu::Catalogue& catalogue, const std::string& arch);

  /// Null if none of them seems to have anything to do with the library.
  const LikelyProvider* provider_of(const std::string& library);
  /// The same for a library that was not found, where the places that were searched may tell too.
  const LikelyProvider* provider_of(const resolve::Dependency& missing);

 private:
  struct MissingRequirement {
    std::string name;
    std::string extra;
    resolve::CatalogueProviders providers;
    bool is_bounded;  ///< it does not admit every later release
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
  std::optional<LikelyProvider> split_package_;  ///< of a project that is split over two wheels
  std::map<std::string, std::optional<LikelyProvider>> by_library_;
  std::map<std::string, std::optional<LikelyProvider>> by_directory_;  ///< by directory
  std::map<std::string, LikelyProvider> plugin_hosts_;
};

/// A library's name in lower case, without `lib`, its suffix, a hash or separators: "tvmffi" for `libtvm_ffi.so.1`.
std::string bare_name(const std::string& library);

}  // namespace wheelfix::check
