// Puts each dependency in the first class that fits, and finds on this machine those that are to be bundled.
// src/bundle/classify.cpp explains the order.
#pragma once

#include <set>

#include "wheelfix/bundle/bundled_edits.hpp"
#include "wheelfix/bundle/external_wheels.hpp"
#include "wheelfix/resolve/machines.hpp"

namespace wheelfix::bundle {

class Classifier : public resolve::Finder {
 public:
  Classifier(const resolve::Installation& wheel, const resolve::Outside& outside, const ExternalWheels& external,
             BundledEdits& edits, const Options& options, const plan::Context& context);

  resolve::Answer find(const resolve::Request& request) override;
  Strings candidates(const resolve::Request& pattern) override;
  void expect(const Strings& names) override;
  [[nodiscard]] resolve::SearchPath environment_path() const override { return context_.host.environment_path(); }

  /// The names under `--from` and the environment's search path that match a glob; failing that, those in
  /// the wheel and in what `--link` names.
  [[nodiscard]] Strings names_matching(const std::string& glob) const;
  /// Has a plugin left out from now on.
  void skip(const std::string& plugin) { skipped_.insert(plugin); }
  [[nodiscard]] bool is_linked(const resolve::Library& library) const { return linked_.contains(&library); }

 private:
  /// A directory of this machine, or of a `--from` wheel; or all of such a wheel.
  struct Place {
    std::string directory;
    std::shared_ptr<const resolve::Installation> wheel;
    resolve::Reason reason;
  };

  [[nodiscard]] std::vector<Place> places_for(const resolve::Request& request) const;
  [[nodiscard]] static Strings paths_matching(const Place& place, const std::string& glob);
  resolve::LibraryPtr open(const Place& place, const std::string& path, Strings& tried);
  resolve::LibraryPtr find_at(const Place& place, const std::string& name, Strings& tried);
  [[nodiscard]] std::optional<resolve::Answer> find_in_wheel(const resolve::Request& request) const;
  resolve::Answer link(const resolve::LibraryPtr& library);
  resolve::Answer find_to_bundle(const resolve::Request& request);

  const resolve::Installation& wheel_;
  const resolve::Outside& outside_;
  const ExternalWheels& external_;
  BundledEdits& edits_;
  const Options& options_;
  const plan::Context& context_;
  std::vector<Place> from_;
  std::set<const resolve::Library*> linked_;
  std::set<std::string> skipped_;
};

}  // namespace wheelfix::bundle
