#include "wheelfix/tree/preloader.hpp"

#include "wheelfix/io/error.hpp"
#include "wheelfix/io/json.hpp"
#include "wheelfix/io/limits.hpp"

namespace wheelfix::tree {
namespace {

void add_library(const JsonValue& entry, Preloader& preloader) {
  Strings locations;
  for (const JsonValue& location : entry) {
    if (location.is_string()) locations.push_back(location);
  }
  if (!locations.empty()) preloader.libraries.push_back(locations);
}

/// Reads `_LIBRARIES` from the generated module. Each line is a list of Python strings, which differs from JSON only in
/// its escapes and its trailing comma.
void read_module(const std::string& source, Preloader& preloader) {
  for (const std::string& line : split_nonempty(source, "\r\n")) {
    if (matches(R"(    \["*"\],)", line))
      add_library(parse_json(replace_all(line.substr(0, line.size() - 1), "\\x", "\\u00")), preloader);
  }
}

}  // namespace

Preloader read_preloader(const Tree& tree) {
  Preloader preloader;
  if (!tree.is_wheel()) return preloader;
  const std::string module_name = fmt::format("/{}.py", kPreloadModule);
  for (const FilePtr& file : tree.files()) {
    if (file->name().ends_with(module_name) && file->size() <= kMiB) preloader.modules.push_back(file->name());
  }
  if (preloader.modules.empty()) return preloader;

  const FilePtr manifest = tree.find(tree.package().member(kPreloadManifest));
  const JsonValue json = manifest && manifest->size() <= kMiB ? parse_json(text_of(manifest->content())) : JsonValue();
  if (json.contains("version") && json["version"] == 1 && json.contains("libraries")) {
    for (const JsonValue& entry : json["libraries"]) add_library(entry, preloader);
  } else {
    read_module(text_of(tree.find(preloader.modules.front())->content()), preloader);
  }
  return preloader;
}

std::string preload_manifest(const std::vector<Strings>& libraries) {
  return nlohmann::ordered_json{{"version", 1}, {"libraries", libraries}}.dump(2, ' ', true,
                                                                               JsonValue::error_handler_t::replace) +
         "\n";
}

}  // namespace wheelfix::tree
