// What wheelfix knows of GPU libraries and of the wheels that supply them. All of it is data: see docs/catalogue.md.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "wheelfix/io/text.hpp"

namespace wheelfix::gpu {

/// A library that is bundled unmodified and under its own name.
struct VendorLibrary {
  Strings names;
  std::string product;
  bool redistributable = false;
  Strings symbols;
  Strings companions;
  Strings optional_companions;
  Strings plugins;
  Strings data;
};

/// A wheel that supplies libraries.
struct Distribution {
  std::string name;
  std::string group;
  unsigned cuda = 0;
  std::string versions;
  Strings directories;
  std::string toolkit_extra;
  Strings requirements;
  bool imported = false;
  std::map<std::string, Strings> libraries;  ///< each name or glob, with the libraries that it needs

  /// What the library needs, if this distribution supplies it.
  [[nodiscard]] const Strings* needs_of(const std::string& library) const;
};

using CudaMajors = std::set<unsigned>;

class Catalogue {
 public:
  /// The built-in catalogue under the user's files, of which later ones win.
  explicit Catalogue(const Strings& extensions = {});
  /// Puts a file's entries before those that are there.
  void extend_with(std::string_view text, const std::string& path);

  [[nodiscard]] bool is_driver(const std::string& name) const { return kind_of(name) == Kind::driver; }
  [[nodiscard]] bool is_host(const std::string& name) const { return kind_of(name) == Kind::host; }
  [[nodiscard]] bool is_loader_only(const std::string& name) const { return matches_any(loader_only_, name); }
  [[nodiscard]] const VendorLibrary* vendor(const std::string& name) const;

  [[nodiscard]] const std::vector<Distribution>& distributions() const { return distributions_; }
  [[nodiscard]] std::vector<const Distribution*> suppliers(const std::string& library) const;
  /// The CUDA major versions that have a library of this name. None if the name says nothing of CUDA.
  [[nodiscard]] CudaMajors cuda_majors(const std::string& library) const;
  /// The versions that have all of those libraries that say anything. Nothing if none does; empty if they conflict.
  [[nodiscard]] std::optional<CudaMajors> common_cuda_majors(const Strings& libraries) const;
  /// "`libcublas.so.12` (CUDA 12), ..." for the libraries that say anything.
  [[nodiscard]] std::string describe_cuda_majors(const Strings& libraries) const;

 private:
  enum class Kind : std::uint8_t { unknown, driver, host, vendor };
  struct Layer {
    Strings drivers;
    Strings host;
    std::vector<VendorLibrary> libraries;
  };
  [[nodiscard]] Kind kind_of(const std::string& name) const;

  std::vector<Layer> layers_;
  Strings loader_only_;
  std::vector<Distribution> distributions_;
};

/// A file's name without the hash that a repair tool put in it: `libcuda-1a2b3c4d.so.1` gives `libcuda.so.1`.
std::string unhashed(const std::string& name);

}  // namespace wheelfix::gpu
