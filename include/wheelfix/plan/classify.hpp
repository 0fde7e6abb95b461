// Puts each dependency in the first class that fits, and finds on this machine those that are to be bundled.
#pragma once

#include <set>

#include "wheelfix/plan/link.hpp"
#include "wheelfix/resolve/graph.hpp"

namespace wheelfix::plan {

class Classifier : public resolve::Finder {
 public:
  Classifier(const resolve::Site& site, const resolve::Outside& outside, Linker& linker, const BundleOptions& options,
             const Context& context);

  resolve::Answer find(const resolve::Request& request) override;
  Strings candidates(const resolve::Request& pattern) override;
  void expect(const Strings& names) override;
  [[nodiscard]] std::vector<resolve::Directory> environment_path() const override {
    return context_.host.environment_path();
  }

  /// The names under `--from` and the environment's search path that match a glob.
  [[nodiscard]] Strings names_matching(const std::string& glob) const;
  /// Has a plugin left out from now on.
  void skip(const std::string& plugin) { skipped_.insert(plugin); }
  /// The `--from` wheel that a library comes from, or null.
  [[nodiscard]] resolve::Provider* wheel_of(const resolve::Library& library) const;

 private:
  /// A directory of this machine, or of a `--from` wheel; or all of such a wheel.
  struct Place {
    std::string directory;
    resolve::ProviderPtr wheel;
    std::string reason;

    [[nodiscard]] Strings paths_matching(const std::string& glob) const;
  };

  [[nodiscard]] std::vector<Place> places_for(const resolve::Request& request) const;
  resolve::LibraryPtr open(const Place& place, const std::string& path, Strings& tried);
  [[nodiscard]] resolve::Answer find_in_wheel(const resolve::Request& request) const;
  resolve::LibraryPtr find_at(const Place& place, const std::string& name, Strings& tried);
  resolve::Answer find_to_bundle(const resolve::Request& request);

  const resolve::Site& site_;
  const resolve::Outside& outside_;
  Linker& linker_;
  const BundleOptions& options_;
  const Context& context_;
  std::vector<Place> from_;
  std::set<const resolve::Library*> linked_;
  std::map<const resolve::Library*, resolve::ProviderPtr> wheels_;
  std::set<std::string> skipped_;
};

}  // namespace wheelfix::plan
