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
  std::string needs_data_if{};  ///< a file that holds this text cannot work without its data
  Strings data_files{};         ///< globs of the file names to bundle from those directories; if empty, all
  bool is_for_cpu = false;      ///< it comes with a GPU toolkit, but CPU code uses it too
  Strings licensors{};          ///< a licence text that lies near the library is its own if it names one of these
  Strings licence_files{};      ///< or if it has one of these names, which the vendor gives it
};

/// A wheel that supplies libraries.
struct Provider {
  std::string name;
  std::string group;
  unsigned cuda = 0;
  std::string versions;
  Strings directories;
  std::string toolkit_extra;
  Strings requirements;
  bool imported = false;
  std::map<std::string, Strings> libraries;  ///< each name or glob, with the libraries that it needs
  Strings import_loads;                      ///< the files that importing it loads, with all that they need
  Strings brings;                            ///< what some of its builds load besides
  Strings unstable_namespaces;               ///< of C++ symbols that change with each minor release
  Strings stable_namespaces;                 ///< those among them that do not

  /// What the library needs, if this distribution supplies it.
  [[nodiscard]] const Strings* needs_of(const std::string& library) const;
};

/// What the wheels that `--link` knows by one name have in common.
struct Group {
  std::string name;
  Strings vendor_distributions;  ///< globs of the distributions all of whose files are the vendor's
  Strings vendor_programs;       ///< the vendor's tools, which others ship too
  std::string shared_package;    ///< the namespace package that its wheels install into
  std::string metapackage;       ///< the distribution whose extras install them
  Strings finders;               ///< Python modules that find and load its libraries for whoever imports them
  Strings leaves_to_host;        ///< the groups whose libraries linking this one leaves to the user's machine
  bool named_in_vain = false;    ///< files hold its libraries' names without ever opening them
  std::string index{};           ///< where its wheels come from, in words, if not from PyPI
};

/// Something about a library that does not survive bundling.
struct Caution {
  Strings names;
  Strings holds;         ///< if any, it applies only to a file that holds one of these texts
  std::string section;   ///< if given, only to a file that has this section
  Strings requirements;  ///< if any, only to a wheel that requires one of these, which has its own copy
  std::string warning;
  std::string hint;
  bool refuse = false;  ///< the bundled copy is sure to fail
};

/// A distribution that compiles at run time, and so minds if headers or static libraries go.
struct Compiler {
  Strings distributions;
  Strings keeps;      ///< the files without which it could do nothing
  std::string loses;  ///< what it cannot do without other headers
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
  /// By a file's name or path, with or without the hash of a repair tool.
  [[nodiscard]] const VendorLibrary* vendor(const std::string& path) const;
  /// Whether a file is a vendor's: by its name, or as part of this distribution.
  [[nodiscard]] bool is_vendors(const std::string& path, const std::string& distribution) const;

  [[nodiscard]] const std::vector<Group>& groups() const { return groups_; }
  /// An empty one if the catalogue says nothing of it.
  [[nodiscard]] const Group& group(const std::string& name) const;
  /// Whether several distributions install into this top-level directory.
  [[nodiscard]] bool is_shared_package(const std::string& name) const;

  [[nodiscard]] const std::vector<Provider>& all_providers() const { return providers_; }
  [[nodiscard]] std::vector<const Provider*> providers(const std::string& library) const;
  [[nodiscard]] const std::vector<Caution>& cautions() const { return cautions_; }
  [[nodiscard]] const std::vector<Compiler>& compilers() const { return compilers_; }
  /// Globs of paths in a site: the files that a package ships and never uses, and those that are only for linkers.
  [[nodiscard]] const Strings& unused() const { return unused_; }
  [[nodiscard]] const Strings& link_only() const { return link_only_; }
  /// The functions that their users call from constructors.
  [[nodiscard]] const Strings& called_on_load() const { return called_on_load_; }
  /// How a library's symbols start, or for C++ their outermost namespace: "cuda", "c10::". Empty if that is unknown.
  [[nodiscard]] Strings symbol_prefixes(const std::string& library) const;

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
  Strings unused_;
  Strings link_only_;
  Strings called_on_load_;
  std::vector<Compiler> compilers_;
  std::vector<Caution> cautions_;
  std::vector<Group> groups_;
  std::vector<std::pair<std::string, Strings>> prefixes_;
  std::vector<Provider> providers_;
};

/// A file's name without the hash that a repair tool put in it: `libcuda-1a2b3c4d.so.1` gives `libcuda.so.1`.
std::string unhashed(const std::string& name);
/// Also without that of torchvision's build: `libnvjpeg.4a0b5c81.so.13`.
std::string without_any_hash(const std::string& name);

}  // namespace wheelfix::gpu
