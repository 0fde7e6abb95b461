#include "wheelfix/tree/preloader.hpp"

#include <nlohmann/json.hpp>

#include "wheelfix/io/error.hpp"
#include "wheelfix/io/limits.hpp"

namespace wheelfix::tree {
namespace {

using Json = nlohmann::ordered_json;

Json parse(const std::string& text) {
  const auto shallow = [](int depth, Json::parse_event_t, const Json&) { return depth < 4; };
  return Json::parse(text, shallow, false);
}

void add_library(const Json& entry, Preloader& preloader) {
  Strings places;
  for (const Json& place : entry) {
    if (place.is_string()) places.push_back(place);
  }
  if (!places.empty()) preloader.libraries.push_back(places);
}

/// A line is a list of Python strings, which differs from JSON only in its escapes and its closing comma.
void read_module(const std::string& source, Preloader& preloader) {
  for (const std::string& line : words(source, "\r\n")) {
    if (matches(R"(    \["*"\],)", line))
      add_library(parse(replace_all(line.substr(0, line.size() - 1), "\\x", "\\u00")), preloader);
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
  const Json json = manifest && manifest->size() <= kMiB ? parse(text_of(manifest->content())) : Json();
  if (json.contains("version") && json["version"] == 1 && json.contains("libraries")) {
    for (const Json& entry : json["libraries"]) add_library(entry, preloader);
  } else {
    read_module(text_of(tree.find(preloader.modules.front())->content()), preloader);
  }
  return preloader;
}

std::string preload_manifest(const std::vector<Strings>& libraries) {
  return Json{{"version", 1}, {"libraries", libraries}}.dump(2, ' ', true, Json::error_handler_t::replace) + "\n";
}

}  // namespace wheelfix::tree
