// The catalogue of GPU libraries and the wheels that provide them. It is loaded from data files: see docs/catalogue.md.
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
  std::string needs_data_if{};  ///< a library that contains this text cannot work without its data
  Strings data_files{};         ///< globs of the files to bundle from the `data` directories; empty means all
  bool is_for_cpu = false;      ///< ships with a GPU toolkit, but CPU code uses it too
  Strings licensors{};          ///< a licence file near the library belongs to it if it mentions one of these
  Strings licence_files{};      ///< the vendor's names for its licence files, which also identify them
};

/// A distribution that provides libraries.
struct Provider {
  std::string name;
  std::string group;
  unsigned cuda = 0;
  std::string versions;
  Strings directories;
  std::string toolkit_extra;
  Strings requirements;
  bool imported = false;
  std::map<std::string, Strings> libraries;  ///< maps each library name or glob to its dependencies
  Strings import_loads;                      ///< the files that importing the package loads, with their dependencies
  Strings brings;                            ///< other libraries that some builds of the package load
  Strings unstable_namespaces;               ///< C++ namespaces whose symbols change with each minor version
  Strings stable_namespaces;                 ///< namespaces inside those whose symbols do not change
  std::string device_extras{};  ///< a glob of the metapackage's extras that install the libraries' GPU code

  /// Returns the library's dependencies, or null if this distribution does not provide the library.
  [[nodiscard]] const Strings* needs_of(const std::string& library) const;
};

/// The properties shared by a group of wheels that `--link` selects by one name.
struct Group {
  std::string name;
  Strings vendor_distributions;    ///< globs of distributions that contain only vendor files
  Strings vendor_programs;         ///< the vendor's executables, which other distributions also ship
  std::string shared_package;      ///< the namespace package that the group's wheels install into
  std::string metapackage;         ///< the distribution whose extras install the group's wheels
  Strings finders;                 ///< Python modules that find and load the group's libraries for their importers
  Strings leaves_to_host;          ///< groups whose libraries the user must provide if this group is linked
  bool named_in_vain = false;      ///< files contain the names of the group's libraries but never open them
  std::string index{};             ///< a description of the wheels' package index, if it is not PyPI
  Strings metapackage_installs{};  ///< the distributions that the metapackage installs without any extra
  bool same_version = false;       ///< the group's distributions and its metapackage work together only at one version
  /// The driver libraries that the group's libraries, and frameworks such as torch, open with dlopen and never link.
  Strings dlopened_drivers{};
};

/// A known issue that arises when a library is bundled.
struct Caution {
  Strings names;
  Strings holds;         ///< if set, applies only to a file that contains one of these strings
  std::string section;   ///< if set, applies only to a file that has this section
  Strings requirements;  ///< if set, applies only to a wheel that requires one of these, which has its own copy
  std::string warning;
  std::string hint;
  bool refuse = false;  ///< the bundled copy is certain to fail
};

/// A distribution that compiles code at run time, and so is affected if headers or static libraries are removed.
struct Compiler {
  Strings distributions;
  Strings keeps;      ///< the files without which the distribution cannot work at all
  std::string loses;  ///< a description of what stops working without other headers
};

/// How the functions of an API report that their library is missing. All lists hold globs.
struct ApiErrors {
  Strings names;
  Strings functions;  ///< those that return `code`, unless a list below has them
  std::int32_t code = 0;
  std::string code_name;
  bool is_silent = false;  ///< callers expect the code, so no message is printed
  Strings returns_text;
  Strings stores_text;                            ///< these store a string through their second argument
  Strings clears_buffer;                          ///< these fill a buffer and a size with a message
  Strings aborts;                                 ///< these have no way to report an error
  std::map<std::string, std::int32_t> returns{};  ///< functions that return another value, such as a version
};

using CudaMajors = std::set<unsigned>;

class Catalogue {
 public:
  /// Loads the built-in catalogue and then the user's files. Later files take precedence.
  explicit Catalogue(const Strings& extensions = {});
  /// Adds a file's entries, which take precedence over the existing ones.
  void extend_with(std::string_view text, const std::string& path);

  [[nodiscard]] bool is_driver(const std::string& name) const { return kind_of(name) == Kind::driver; }
  [[nodiscard]] bool is_host(const std::string& name) const { return kind_of(name) == Kind::host; }
  [[nodiscard]] bool is_loader_only(const std::string& name) const { return matches_any(loader_only_, name); }
  /// Returns the vendor library with this file name or path, or null. A hash added by a repair tool is ignored.
  [[nodiscard]] const VendorLibrary* vendor(const std::string& path) const;
  /// Returns true if a file is a vendor file, because of its name or because it is part of `distribution`.
  [[nodiscard]] bool is_vendors(const std::string& path, const std::string& distribution) const;

  [[nodiscard]] const std::vector<Group>& groups() const { return groups_; }
  /// Returns the group with this name, or an empty group if the catalogue has none.
  [[nodiscard]] const Group& group(const std::string& name) const;
  /// Returns true if several distributions install into this top-level directory.
  [[nodiscard]] bool is_shared_package(const std::string& name) const;

  [[nodiscard]] const std::vector<Provider>& all_providers() const { return providers_; }
  [[nodiscard]] std::vector<const Provider*> providers(const std::string& library) const;
  [[nodiscard]] const std::vector<Caution>& cautions() const { return cautions_; }
  /// Returns null if the library's error codes are unknown.
  [[nodiscard]] const ApiErrors* errors_of(const std::string& library) const;
  [[nodiscard]] const std::vector<Compiler>& compilers() const { return compilers_; }
  /// Globs relative to site-packages: files that a package ships but never uses, and files that only linkers need.
  [[nodiscard]] const Strings& unused() const { return unused_; }
  [[nodiscard]] const Strings& link_only() const { return link_only_; }
  /// Returns the functions that dependent libraries call from their constructors.
  [[nodiscard]] const Strings& called_on_load() const { return called_on_load_; }
  /// Returns the prefixes of a library's symbols, or for C++ their outermost namespaces, such as "cuda" or "c10::". The
  /// result is empty if they are unknown.
  [[nodiscard]] Strings symbol_prefixes(const std::string& library) const;

  /// Returns the CUDA major versions that have a library of this name. The result is empty for a library that is not
  /// tied to CUDA.
  [[nodiscard]] CudaMajors cuda_majors(const std::string& library) const;
  /// Returns the CUDA major versions that have all of the CUDA libraries in `libraries`. The result is nullopt if there
  /// are no CUDA libraries, and empty if they conflict.
  [[nodiscard]] std::optional<CudaMajors> common_cuda_majors(const Strings& libraries) const;
  /// Formats the CUDA libraries in `libraries` as "`libcublas.so.12` (CUDA 12), ...".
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
  std::vector<ApiErrors> errors_;
  std::vector<Caution> cautions_;
  std::vector<Group> groups_;
  std::vector<std::pair<std::string, Strings>> prefixes_;
  std::vector<Provider> providers_;
};

/// Removes the hash that a repair tool added to a file name: `libcuda-1a2b3c4d.so.1` becomes `libcuda.so.1`.
std::string unhashed(const std::string& name);
/// Like `unhashed`, but also removes the hash that torchvision's build adds, as in `libnvjpeg.4a0b5c81.so.13`.
std::string without_any_hash(const std::string& name);

}  // namespace wheelfix::gpu
