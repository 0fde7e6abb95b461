#include "wheelfix/provenance/conda.hpp"

#include <nlohmann/json.hpp>

#include "wheelfix/io/file.hpp"
#include "wheelfix/provenance/sbom.hpp"

namespace wheelfix::provenance {
namespace {

std::string field(const nlohmann::json& record, const char* key) {
  return record.contains(key) && record[key].is_string() ? record[key].get<std::string>() : "";
}

/// A record has its channel as a name, a directory, or a URL such as
/// `https://USER:PASSWORD@HOST/t/TOKEN/NAME/linux-64`. Only the name may be published.
std::string channel_of(const nlohmann::json& record) {
  const bool from_url = matches_any({"", "<unknown>"}, field(record, "channel"));
  const std::string given = field(record, from_url ? "url" : "channel");
  if (given.empty()) return "";
  if (matches_any({"file:*", "[/.~]*"}, given)) return "local";
  // A password may hold any character, so all that stands before an `@` goes first.
  const std::size_t at_sign = given.rfind('@');
  const std::size_t scheme = given.find("://");
  std::string rest = given;
  if (at_sign != std::string::npos) {
    rest.erase(0, at_sign + 1);
  } else if (scheme != std::string::npos) {
    rest.erase(0, scheme + 3);
  }
  Strings parts = words(rest.substr(0, rest.find_first_of("?#")), "/");
  if (!parts.empty() && (rest != given || parts.front().find_first_of(".:") != std::string::npos))
    parts.erase(parts.begin());
  if (from_url && !parts.empty()) parts.pop_back();
  if (!parts.empty() && matches_any({field(record, "subdir"), "noarch", "linux-*"}, parts.back())) parts.pop_back();
  const auto token = std::ranges::find(parts, "t");
  parts.erase(token, token + std::min<std::ptrdiff_t>(2, parts.end() - token));
  parts.erase(std::ranges::find(parts, "label"), parts.end());
  return parts.empty() ? "unknown" : parts.back();
}

Provenance describe(const nlohmann::json& record, const std::string& prefix) {
  const std::string name = field(record, "name");
  const std::string version = field(record, "version");
  Provenance found{name, version, purl("conda", name, version, {{"channel", channel_of(record)}})};
  const std::string cached = field(record, "extracted_package_dir") + "/info/licenses";
  if (cached != "/info/licenses" && is_directory(cached)) {
    for (const std::string& file : list_tree(cached)) found.licences.add_file(file, join_path(cached, file));
  }
  constexpr std::string_view kShared = "share/licenses/";
  for (const nlohmann::json& listed : record["files"]) {
    const std::string file = listed.is_string() ? listed.get<std::string>() : "";
    if (!file.starts_with(kShared)) continue;
    const std::string below = file.substr(kShared.size());
    const std::string short_name = below.substr(below.find('/') + 1);
    const auto other = found.licences.texts.find(short_name);
    const bool taken =
        other != found.licences.texts.end() && text_of(other->second.content) != text_if_any(join_path(prefix, file));
    found.licences.add_file(taken ? below : short_name, join_path(prefix, file));
  }
  return found;
}

}  // namespace

std::optional<Provenance> find_in_conda(const std::string& path) {
  std::string prefix = directory_of(path);
  while (prefix.size() > 1 && !is_directory(prefix + "/conda-meta")) prefix = directory_of(prefix);
  const std::string listed = relative_path(prefix, path);
  for (const std::string& name : list_directory(prefix + "/conda-meta")) {
    const std::string text = name.ends_with(".json") ? text_if_any(fmt::format("{}/conda-meta/{}", prefix, name)) : "";
    if (!has(text, "\"" + listed + "\"")) continue;
    const auto record = nlohmann::json::parse(text, nullptr, false);
    if (record.contains("files") && contains(record["files"], listed)) return describe(record, prefix);
  }
  return std::nullopt;
}

}  // namespace wheelfix::provenance
