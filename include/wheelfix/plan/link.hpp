// Libraries that stay in other wheels: which wheel supplies each, and the requirement that brings it.
#pragma once

#include "wheelfix/plan/edits.hpp"
#include "wheelfix/plan/options.hpp"
#include "wheelfix/resolve/site.hpp"

namespace wheelfix::plan {

class Linker {
 public:
  Linker(const resolve::Contents& contents, const BundleOptions& options, const Context& context);

  /// The linked library that serves this name, or null. torch's are linked unasked, unless the wheel holds them.
  resolve::LibraryPtr find(const std::string& name, bool in_wheel);
  /// Whether `--link` left this library to the host, as `nvidia` leaves TensorRT.
  [[nodiscard]] bool leaves_to_host(const std::string& name) const;
  /// Every directory in which a library may lie that is expected at `location`: some wheels have moved theirs.
  [[nodiscard]] Strings directories_of(const resolve::Library& library, const std::string& location) const;
  [[nodiscard]] const resolve::Site& site() const { return site_; }

  /// Requires the distributions of these libraries, unless the wheel does already.
  void add_requirements(const std::vector<resolve::LibraryPtr>& libraries, wheel::Package& package) const;

 private:
  void select(const std::string& target);
  [[nodiscard]] bool is_selected(const gpu::Distribution& distribution) const;
  unsigned cuda_major(const std::string& wanted);
  [[nodiscard]] std::string versions_for(const std::string& distribution) const;

  const BundleOptions& options_;
  const Context& context_;
  std::string own_name_;
  std::string machine_;
  std::vector<wheel::Requirement> declared_;
  Strings evidence_;  ///< the names of all libraries that the wheel needs or holds
  Strings site_directories_;
  Strings selected_;  ///< groups and distributions of the catalogue
  unsigned cuda_ = 0;
  resolve::Site site_;
};

}  // namespace wheelfix::plan
