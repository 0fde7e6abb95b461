#include "wheelfix/tree/installers.hpp"

#include <filesystem>
#include "wheelfix/io/file.hpp"
#include "wheelfix/machine/root.hpp"
#include "wheelfix/wheel/record.hpp"

namespace wheelfix::tree {
namespace {

bool is_listed_by_conda(const std::string& path, const std::string& prefix) {
  const std::string quoted = "\"" + relative_path(prefix, path) + "\"";
  return std::ranges::any_of(Root().glob(prefix, "conda-meta/*.json"),
                             [&](const std::string& it) { return has(Root().text_if_any(it), quoted); });
}

bool is_installers_link(const std::string& link) {
  const auto leaves = [&](const std::string& top) { return !real_path(link).starts_with(top + "/"); };
  if (const std::string dist_info = dist_info_listing(link); !dist_info.empty()) return leaves(directory_of(dist_info));
  const std::string prefix = conda_prefix_of(link);
  return !prefix.empty() && leaves(prefix) && is_listed_by_conda(link, prefix);
}

}  // namespace

Strings dist_infos_above(const std::string& path) {
  Strings found;
  for (std::string above = directory_of(path); above.size() > 1; above = directory_of(above)) {
    for (const std::string& name : list_directory(above)) {
      if (name.ends_with(".dist-info")) found.push_back(join_path(above, name));
    }
  }
  return found;
}

Strings dist_infos_around(const std::string& path) {
  Strings found = dist_infos_above(path);
  for (std::string above = directory_of(path); found.empty() && above.size() > 1; above = directory_of(above)) {
    for (const std::string& it : Root().glob(above, "lib*/python3*/*-packages/*.dist-info"))
      found.push_back(real_path(it));
  }
  std::ranges::sort(found);
  found.erase(std::ranges::unique(found).begin(), found.end());
  return found;
}

std::string dist_info_listing(const std::string& path) {
  for (const std::string& dist_info : dist_infos_around(path)) {
    const std::string record = Root().text_if_any(dist_info + "/RECORD");
    if (!has(record, base_name(path))) continue;
    const auto is_it = [&](const Strings& row) { return join_path(directory_of(dist_info), row[0]) == path; };
    if (std::ranges::any_of(wheel::parse_csv(record), is_it)) return dist_info;
  }
  return "";
}

std::string conda_prefix_of(const std::string& path) {
  for (std::string above = path; above.size() > 1; above = directory_of(above)) {
    if (is_directory(above + "/conda-meta")) return above;
  }
  return "";
}

std::string file_to_replace(const std::string& path) {
  constexpr int kMostLinks = 40;
  std::filesystem::path at = std::filesystem::absolute(path);
  for (int i = 0; i < kMostLinks && Root().is_link(at); ++i) {
    at = join_path(real_path(at.parent_path()), at.filename().string());
    if (is_installers_link(at)) return at;
    at = at.parent_path() / std::filesystem::read_symlink(at);
  }
  return destination_of(path);
}

bool is_installers_cache(const std::string& directory) {
  if (base_name(directory) == "pkgs")
    return is_directory(directory_of(directory) + "/conda-meta") || is_file(directory + "/urls.txt");
  // Build directories and uv's own environments have this tag too.
  return is_file(directory + "/CACHEDIR.TAG") && !Root().glob(directory, "archive-v[0-9]*").empty();
}

bool is_installers_record(const std::string& path) {
  return matches_any(
      {"*/conda-meta/*", "*.dist-info/INSTALLER", "*.dist-info/REQUESTED", "*.dist-info/direct_url.json"}, "/" + path);
}

}  // namespace wheelfix::tree
