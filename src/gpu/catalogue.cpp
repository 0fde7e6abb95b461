#include "wheelfix/gpu/catalogue.hpp"

#include "wheelfix/io/file.hpp"
#include "wheelfix/io/toml.hpp"

namespace wheelfix::gpu {
namespace {

constexpr unsigned kFormatVersion = 1;

void require_keys(const toml::table& table, std::initializer_list<std::string_view> keys) {
  for (const std::string_view key : keys) {
    if (!table.contains(key)) throw toml_error(table, fmt::format("missing required key `{}`", key));
  }
}

VendorLibrary read_library(const toml::table& table) {
  require_known_keys(table, {"names", "product", "redistributable", "symbols", "companions", "optional-companions",
                             "plugins", "data", "needs-data-if", "data-files", "cpu"});
  require_keys(table, {"names"});
  VendorLibrary library{toml_strings(table, "names"),
                        toml_string(table, "product"),
                        toml_flag(table, "redistributable"),
                        toml_strings(table, "symbols"),
                        toml_strings(table, "companions"),
                        toml_strings(table, "optional-companions"),
                        toml_strings(table, "plugins"),
                        toml_strings(table, "data"),
                        toml_string(table, "needs-data-if"),
                        toml_strings(table, "data-files"),
                        toml_flag(table, "cpu")};
  if (library.product.empty() && !library.names.empty())
    library.product = library.names[0].substr(0, library.names[0].find_first_of(".*"));
  return library;
}

Provider read_provider(const toml::table& table) {
  require_known_keys(
      table, {"name", "group", "cuda", "versions", "directories", "toolkit-extra", "requires", "imported", "libraries",
              "import-loads", "brings", "unstable-namespaces", "stable-namespaces", "device-extras"});
  require_keys(table, {"name", "directories", "libraries"});
  Provider distribution{toml_string(table, "name"),
                        toml_string(table, "group"),
                        toml_number(table, "cuda"),
                        toml_string(table, "versions"),
                        toml_strings(table, "directories"),
                        toml_string(table, "toolkit-extra"),
                        toml_strings(table, "requires"),
                        toml_flag(table, "imported"),
                        {},
                        toml_strings(table, "import-loads"),
                        toml_strings(table, "brings"),
                        toml_strings(table, "unstable-namespaces"),
                        toml_strings(table, "stable-namespaces"),
                        toml_string(table, "device-extras")};
  if (distribution.directories.empty())
    throw toml_error(table, "`directories` must not be empty")
        .with_hint("list the directories that contain the libraries, relative to site-packages");
  const toml::table& libraries = toml_table(table, "libraries");
  for (const auto& [name, needs] : libraries)
    distribution.libraries[std::string(name.str())] = toml_strings(libraries, name.str());
  return distribution;
}

Group read_group(const toml::table& table) {
  require_known_keys(
      table, {"name", "vendor-distributions", "vendor-programs", "shared-package", "metapackage", "finders",
              "leaves-to-host", "named-in-vain", "index", "metapackage-installs", "same-version", "dlopened-drivers"});
  require_keys(table, {"name"});
  return {toml_string(table, "name"),
          toml_strings(table, "vendor-distributions"),
          toml_strings(table, "vendor-programs"),
          toml_string(table, "shared-package"),
          toml_string(table, "metapackage"),
          toml_strings(table, "finders"),
          toml_strings(table, "leaves-to-host"),
          toml_flag(table, "named-in-vain"),
          toml_string(table, "index"),
          toml_strings(table, "metapackage-installs"),
          toml_flag(table, "same-version"),
          toml_strings(table, "dlopened-drivers")};
}

Caution read_caution(const toml::table& table) {
  require_known_keys(table, {"names", "holds", "section", "requires", "warning", "hint", "refuse"});
  require_keys(table, {"names", "warning"});
  return {toml_strings(table, "names"),    toml_strings(table, "holds"),  toml_string(table, "section"),
          toml_strings(table, "requires"), toml_string(table, "warning"), toml_string(table, "hint"),
          toml_flag(table, "refuse")};
}

Compiler read_compiler(const toml::table& table) {
  require_known_keys(table, {"distributions", "keeps", "loses"});
  require_keys(table, {"distributions"});
  return {toml_strings(table, "distributions"), toml_strings(table, "keeps"), toml_string(table, "loses")};
}

std::int32_t read_return_value(const toml::table& table, std::string_view key) {
  const std::optional<std::int32_t> value = table[key].value<std::int32_t>();
  if (!value) throw toml_error(table, fmt::format("`{}` must be a 32-bit integer", key));
  return *value;
}

ApiErrors read_api_errors(const toml::table& table) {
  require_known_keys(table, {"names", "functions", "code", "code-name", "silent", "returns-text", "stores-text",
                             "clears-buffer", "aborts", "returns"});
  require_keys(table, {"names", "functions", "code", "code-name"});
  ApiErrors errors{
      toml_strings(table, "names"),       toml_strings(table, "functions"),     read_return_value(table, "code"),
      toml_string(table, "code-name"),    toml_flag(table, "silent"),           toml_strings(table, "returns-text"),
      toml_strings(table, "stores-text"), toml_strings(table, "clears-buffer"), toml_strings(table, "aborts")};
  if (errors.code == 0) throw toml_error(table, "`code` must not be 0, which means success");
  const toml::table& returns = toml_table(table, "returns");
  for (const auto& [function, value] : returns)
    errors.returns.emplace(function.str(), read_return_value(returns, function.str()));
  return errors;
}

const VendorLibrary* find_in(const std::vector<VendorLibrary>& libraries, const std::string& name) {
  const auto found =
      std::ranges::find_if(libraries, [&](const VendorLibrary& library) { return matches_any(library.names, name); });
  return found == libraries.end() ? nullptr : &*found;
}

}  // namespace

const Strings* Provider::needs_of(const std::string& library) const {
  const auto found = std::ranges::find_if(libraries, [&](const auto& entry) { return matches(entry.first, library); });
  return found == libraries.end() ? nullptr : &found->second;
}

Catalogue::Catalogue(const Strings& extensions) {
  for (const Embedded& file : embedded_files()) {
    if (file.name.starts_with("catalogue/")) extend_with(file.text, std::string(file.name));
  }
  for (const std::string& path : extensions) extend_with(read_text(path), path);
}

void Catalogue::extend_with(std::string_view text, const std::string& path) {
  const toml::table file = parse_toml(text, path);
  if (toml_number(file, "version") > kFormatVersion) {
    throw usage_error("{}: unsupported catalogue format: newer than version {}", path, kFormatVersion)
        .with_hint("upgrade wheelfix");
  }
  require_known_keys(
      file, {"version", "drivers", "host", "loader-only", "library", "distribution", "group", "caution", "symbols",
             "licensors", "licence-files", "unused", "link-only", "called-on-load", "compiler", "errors"});
  Layer layer{toml_strings(file, "drivers"), toml_strings(file, "host"), {}};
  for (const toml::table* table : toml_tables(file, "library")) {
    VendorLibrary& library = layer.libraries.emplace_back(read_library(*table));
    library.licensors = toml_strings(file, "licensors");
    library.licence_files = toml_strings(file, "licence-files");
  }
  layers_.insert(layers_.begin(), std::move(layer));
  extend(loader_only_, toml_strings(file, "loader-only"));
  extend(unused_, toml_strings(file, "unused"));
  extend(link_only_, toml_strings(file, "link-only"));
  extend(called_on_load_, toml_strings(file, "called-on-load"));
  for (const toml::table* table : toml_tables(file, "compiler")) compilers_.push_back(read_compiler(*table));
  std::vector<ApiErrors> errors;
  for (const toml::table* table : toml_tables(file, "errors")) errors.push_back(read_api_errors(*table));
  errors_.insert(errors_.begin(), errors.begin(), errors.end());
  for (const toml::table* table : toml_tables(file, "caution")) cautions_.push_back(read_caution(*table));
  for (const toml::table* table : toml_tables(file, "group")) {
    const Group group = read_group(*table);
    std::erase_if(groups_, [&](const Group& existing) { return existing.name == group.name; });
    groups_.push_back(group);
  }
  const toml::table& symbols = toml_table(file, "symbols");
  for (const auto& [glob, list] : symbols) prefixes_.emplace_back(glob.str(), toml_strings(symbols, glob.str()));

  std::vector<Provider> added;
  for (const toml::table* table : toml_tables(file, "distribution")) added.push_back(read_provider(*table));
  std::erase_if(providers_, [&](const Provider& provider) {
    return std::ranges::count(added, provider.name, &Provider::name) != 0;
  });
  providers_.insert(providers_.begin(), added.begin(), added.end());
}

Catalogue::Kind Catalogue::kind_of(const std::string& name) const {
  for (const Layer& layer : layers_) {
    if (matches_any(layer.drivers, name)) return Kind::driver;
    if (matches_any(layer.host, name)) return Kind::host;
    if (find_in(layer.libraries, name) != nullptr) return Kind::vendor;
  }
  return Kind::unknown;
}

const VendorLibrary* Catalogue::vendor(const std::string& path) const {
  const std::string name = without_any_hash(base_name(path));
  if (kind_of(name) != Kind::vendor) return nullptr;
  for (const Layer& layer : layers_) {
    if (const VendorLibrary* library = find_in(layer.libraries, name)) return library;
  }
  return nullptr;
}

bool Catalogue::is_vendors(const std::string& path, const std::string& distribution) const {
  return vendor(path) != nullptr || std::ranges::any_of(groups_, [&](const Group& group) {
           return matches_any(group.vendor_distributions, distribution) ||
                  matches_any(group.vendor_programs, base_name(path));
         });
}

const ApiErrors* Catalogue::errors_of(const std::string& library) const {
  const std::string name = without_any_hash(base_name(library));
  const auto found =
      std::ranges::find_if(errors_, [&](const ApiErrors& errors) { return matches_any(errors.names, name); });
  return found == errors_.end() ? nullptr : &*found;
}

const Group& Catalogue::group(const std::string& name) const {
  static const Group kUnknown{};
  const auto found = std::ranges::find(groups_, name, &Group::name);
  return found == groups_.end() ? kUnknown : *found;
}

bool Catalogue::is_shared_package(const std::string& name) const {
  return !name.empty() && std::ranges::count(groups_, name, &Group::shared_package) != 0;
}

std::vector<const Provider*> Catalogue::providers(const std::string& library) const {
  std::vector<const Provider*> found;
  for (const Provider& distribution : providers_) {
    if (distribution.needs_of(library) != nullptr) found.push_back(&distribution);
  }
  return found;
}

Strings Catalogue::symbol_prefixes(const std::string& library) const {
  const VendorLibrary* known = vendor(library);
  Strings prefixes = known == nullptr ? Strings{} : known->symbols;
  for (const auto& [glob, list] : prefixes_) {
    if (matches(glob, library)) extend(prefixes, list);
  }
  return prefixes;
}

CudaMajors Catalogue::cuda_majors(const std::string& library) const {
  CudaMajors majors;
  for (const Provider* distribution : providers(library)) {
    if (distribution->cuda != 0) majors.insert(distribution->cuda);
  }
  return majors;
}

std::optional<CudaMajors> Catalogue::common_cuda_majors(const Strings& libraries) const {
  std::optional<CudaMajors> common;
  for (const std::string& library : libraries) {
    CudaMajors majors = cuda_majors(library);
    if (majors.empty()) continue;
    std::erase_if(majors, [&](unsigned major) { return common && !common->contains(major); });
    common = majors;
  }
  return common;
}

std::string Catalogue::describe_cuda_majors(const Strings& libraries) const {
  Strings parts;
  for (const std::string& library : libraries) {
    Strings majors;
    for (const unsigned major : cuda_majors(library)) majors.push_back(std::to_string(major));
    if (!majors.empty()) add_once(parts, fmt::format("`{}` (CUDA {})", library, join(majors, " or ")));
  }
  return join(parts, ", ");
}

std::string unhashed(const std::string& name) {
  constexpr std::size_t kHashSize = 9;
  const std::size_t dot = name.find('.');
  if (dot == std::string::npos || dot <= kHashSize || name[dot - kHashSize] != '-') return name;
  if (name.find_first_not_of("0123456789abcdef", dot - kHashSize + 1) != dot) return name;
  return name.substr(0, dot - kHashSize) + name.substr(dot);
}

std::string without_any_hash(const std::string& name) {
  const std::size_t dot = name.find('.');
  if (dot == std::string::npos) return name;
  const std::string dashed = name.substr(0, dot) + "-" + name.substr(dot + 1);
  return unhashed(unhashed(dashed) == dashed ? name : dashed);
}

}  // namespace wheelfix::gpu
