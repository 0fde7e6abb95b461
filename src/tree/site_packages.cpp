#include "wheelfix/tree/site_packages.hpp"

#include <charconv>
#include <filesystem>

#include "wheelfix/io/json.hpp"
#include "wheelfix/io/limits.hpp"
#include "wheelfix/tree/read_disk.hpp"
#include "wheelfix/wheel/record.hpp"

namespace wheelfix::tree {
namespace {

/// Reads a metadata file, or returns "" if it does not exist. Throws on any other failure.
std::string read_if_present(const std::string& path, const Sysroot& root, const Limit& limit = limits::kMetadata) {
  const FilePtr file = file_on_disk(root.on_disk(path), path);
  if (!file) return "";
  with_context(path, [&] { limit.enforce(file->size()); });
  return text_of(content_at(root.on_disk(path)));
}

std::string percent_decoded(std::string_view text) {
  std::string decoded;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const std::string digits(text.substr(at + 1, 2));
    unsigned code = 0;
    const char* end = digits.data() + digits.size();
    const bool is_escape =
        text[at] == '%' && digits.size() == 2 && std::from_chars(digits.data(), end, code, 16).ptr == end;
    decoded += is_escape ? static_cast<char>(code) : text[at];
    if (is_escape) at += 2;
  }
  return decoded;
}

/// Returns the name and version from `NAME-VERSION.dist-info` or `NAME[-VERSION[-PYTHON]].egg-info`.
std::pair<std::string, std::string> name_and_version(const std::string& path) {
  const Strings parts = split(base_name(path.substr(0, path.rfind('.'))) + "-", "-");
  return {parts[0], parts[1]};
}

bool is_metadata_name(const std::string& name) { return name.ends_with(".dist-info") || name.ends_with(".egg-info"); }

std::string metadata_file_of(const InstalledDist& distribution, const Sysroot& root) {
  if (!distribution.is_egg_info()) return distribution.path() + "/METADATA";
  // distutils wrote `.egg-info` as a single file.
  return root.is_directory(distribution.path()) ? distribution.path() + "/PKG-INFO" : distribution.path();
}

/// Returns the sort key among metadata directories of one name. A dist-info wins over an egg-info, then the later
/// installation wins, then the higher version.
auto precedence_of(const InstalledDist& distribution, const Sysroot& root) {
  std::error_code missing;
  return std::tuple(!distribution.is_egg_info(),
                    std::filesystem::last_write_time(root.entry_on_disk(distribution.path() + "/RECORD"), missing),
                    wheel::Version::parse(distribution.package().metadata.get("Version")));
}

CondaPackage parse_conda_record(const std::string& text, const std::string& prefix) {
  const JsonValue record = parse_json(text);
  if (!record.contains("files")) return {};
  CondaPackage package{prefix,
                       json_string(record, "name"),
                       json_string(record, "version"),
                       json_string(record, "channel"),
                       json_string(record, "url"),
                       json_string(record, "subdir"),
                       json_string(record, "extracted_package_dir"),
                       json_string(record, "build")};
  for (const JsonValue& file : record["files"]) {
    if (file.is_string()) package.files.push_back(file);
  }
  for (const JsonValue& spec : record.value("depends", JsonValue::array())) {
    if (spec.is_string()) package.depends.push_back(spec);
  }
  return package;
}

std::optional<CondaPackage> find_conda_package(const std::string& prefix, const std::string& file_name,
                                               const std::function<bool(const std::string&)>& is_wanted,
                                               const Sysroot& root) {
  for (const std::string& path : conda_records(prefix, root)) {
    const std::string text = read_if_present(path, root, limits::kRecord);
    if (!has(text, file_name + "\"")) continue;  // parsing every record would be slow
    if (CondaPackage package = parse_conda_record(text, prefix); std::ranges::any_of(package.files, is_wanted))
      return package;
  }
  return std::nullopt;
}

/// Returns true if an installer made the symlink, and it points out of the site or the prefix.
bool is_link_to_cache(const std::string& link) {
  const auto points_outside = [&](const std::string& top) { return !real_path(link).starts_with(top + "/"); };
  SitePackages sites;
  if (const auto owners = sites.owners_of(link); !owners.empty()) return points_outside(owners.front()->site());
  const std::string prefix = conda_prefix_of(link, Sysroot());
  return !prefix.empty() && points_outside(prefix) && conda_owner_of(link, Sysroot());
}

}  // namespace

std::string DirectUrl::local_path() const { return url.starts_with("file:///") ? percent_decoded(url.substr(7)) : ""; }

std::string InstalledDist::name() const { return wheel::normalise(name_and_version(path_).first); }

const wheel::Package& InstalledDist::package() const {
  if (package_) return *package_;
  std::string metadata = read_if_present(metadata_file_of(*this, root_), root_);
  if (metadata.empty()) {
    // After `uv cache clean`, the links into the cache dangle, and only the directory's name is left.
    const auto [name, version] = name_and_version(path_);
    metadata = fmt::format("Name: {}\nVersion: {}\n", name, version);
  }
  const std::string wheel = read_if_present(path_ + "/WHEEL", root_);
  return package_.emplace(with_context(
      path_, [&] { return wheel::Package{path_, base_name(path_), wheel::Headers(metadata), wheel::Headers(wheel)}; }));
}

std::string InstalledDist::installer() const { return std::string(trim(read_if_present(path_ + "/INSTALLER", root_))); }

DirectUrl InstalledDist::direct_url() const {
  const JsonValue json = parse_json(read_if_present(path_ + "/direct_url.json", root_));
  DirectUrl origin{.url = json_string(json, "url"), .subdirectory = json_string(json, "subdirectory")};
  if (json.contains("vcs_info")) {
    origin.vcs = json_string(json["vcs_info"], "vcs");
    origin.commit = json_string(json["vcs_info"], "commit_id");
  }
  origin.is_editable =
      json.contains("dir_info") && json["dir_info"].contains("editable") && json["dir_info"]["editable"] == true;
  return origin;
}

Strings InstalledDist::top_level_names() const {
  Strings names = split_nonempty(read_if_present(path_ + "/top_level.txt", root_), " \r\n");
  add_once(names, replace_all(name(), "-", "_"));
  std::erase_if(names, [](const std::string& name) { return name.find_first_of("/.") != std::string::npos; });
  return names;
}

const std::string& InstalledDist::record_text() const {
  if (!record_text_) record_text_ = read_if_present(path_ + "/RECORD", root_, limits::kRecord);
  return *record_text_;
}

std::vector<Strings> InstalledDist::record_rows() const { return wheel::parse_csv(record_text()); }

std::vector<Strings> InstalledDist::record_rows_named(const std::string& file_name) const {
  if (!has(record_text(), file_name)) return {};
  std::vector<Strings> rows = record_rows();
  std::erase_if(rows, [&](const Strings& row) { return base_name(row[0]) != file_name; });
  return rows;
}

bool InstalledDist::lists(const std::string& path) const {
  return std::ranges::any_of(record_rows_named(base_name(path)), [&](const Strings& row) {
    const std::string directory = directory_of(join_path(site(), row[0]));
    return directory == directory_of(path) || root_.real_path(directory) == directory_of(path);
  });
}

DistInfo InstalledDist::describe(const std::string& base) const {
  const std::string home = site();
  DistInfo info{package(), home == base ? "" : relative_path(base, home)};
  for (const Strings& row : record_rows()) {
    if (row[0].ends_with(".pyc")) continue;
    const bool is_plain = home == base && !row[0].starts_with('/') && !has(row[0], "./");
    info.files.push_back(is_plain ? row[0] : relative_path(base, join_path(home, row[0])));
  }
  return info;
}

Tree InstalledDist::open() const {
  Strings names = describe(site()).files;
  for (const std::string& top : has_record() ? Strings{} : top_level_names()) {
    for (const std::string& path : root_.glob(site(), top + ".*")) names.push_back(base_name(path));
    for (const std::string& directory : {top, top + ".libs"}) {
      if (!root_.is_directory(join_path(site(), directory))) continue;
      for (const std::string& name : list_tree(root_.on_disk(join_path(site(), directory))))
        names.push_back(join_path(directory, name));
    }
  }
  std::vector<FilePtr> files;
  for (const std::string& name : names) {
    if (FilePtr file = file_on_disk(root_.on_disk(join_path(site(), name)), name)) files.push_back(std::move(file));
  }
  return {Kind::installed, path_, std::move(files), {{package()}}};
}

Site::Site(std::string path, const Sysroot& root) : path_(std::move(path)) {
  for (const std::string& name : list_existing_directory(root.on_disk(path_))) {
    // While pip upgrades a package, it renames the old one to `~ame`. An interrupted run leaves that behind.
    if (!is_metadata_name(name) || name.starts_with('~') || name.starts_with('.')) continue;
    InstalledDist distribution(join_path(path_, name), root);
    const std::string metadata = metadata_file_of(distribution, root);
    if (file_on_disk(root.on_disk(metadata), metadata) || root.is_link(metadata)) add(std::move(distribution), root);
  }
}

void Site::add(InstalledDist distribution, const Sysroot& root) {
  const auto [entry, inserted] = by_name_.emplace(distribution.name(), distributions_.size());
  if (inserted || distributions_[entry->second].package().name() != distribution.package().name())
    return distributions_.push_back(std::move(distribution));
  InstalledDist& current = distributions_[entry->second];
  if (precedence_of(distribution, root) > precedence_of(current, root)) std::swap(current, distribution);
  // Debian and conda install some packages with both kinds of metadata.
  if (!distribution.is_egg_info() ||
      !wheel::same_version(current.package().metadata.get("Version"), distribution.package().metadata.get("Version")))
    superseded_.push_back(std::move(distribution));
}

const InstalledDist* Site::find(const std::string& name) const {
  const auto found = by_name_.find(wheel::normalise(name));
  return found == by_name_.end() ? nullptr : &distributions_[found->second];
}

std::vector<const InstalledDist*> Site::owners_of(const std::string& path) const {
  std::vector<const InstalledDist*> owners;
  for (const auto* list : {&distributions_, &superseded_}) {
    for (const InstalledDist& distribution : *list) {
      if (distribution.lists(path)) owners.push_back(&distribution);
    }
  }
  return owners;
}

std::vector<DistInfo> Site::describe(const std::string& base) const {
  std::vector<DistInfo> infos;
  for (const InstalledDist& distribution : distributions_) infos.push_back(distribution.describe(base));
  for (const InstalledDist& old : superseded_) {
    infos[by_name_.at(old.name())].superseded.push_back(old.path());
    infos.emplace_back(old.describe(base)).is_superseded = true;
  }
  return infos;
}

const Site& SitePackages::at(const std::string& directory) {
  return sites_.try_emplace(directory, directory, root_).first->second;
}

bool SitePackages::has_dist_info(const std::string& directory) {
  // This is called for every ancestor of a path, so it must tolerate a directory such as `/home` that cannot be listed.
  if (!is_named_as_site(directory) && root_.glob(directory, "*.dist-info").empty()) return false;
  return !at(directory).distributions().empty();
}

bool SitePackages::is_site(const std::string& directory) {
  if (const auto known = is_site_.find(directory); known != is_site_.end()) return known->second;
  const auto is_vendored_by = [&](const Site* outer) {
    if (is_named_as_site(outer->path()) && !is_named_as_site(directory)) return true;
    return !outer->owners_of(metadata_file_of(at(directory).distributions().front(), root_)).empty();
  };
  return is_site_[directory] = has_dist_info(directory) && std::ranges::none_of(above(directory), is_vendored_by);
}

std::vector<const Site*> SitePackages::above(const std::string& path) {
  std::vector<const Site*> sites;
  for (std::string directory = directory_of(path); directory.size() > 1; directory = directory_of(directory)) {
    if (is_site(directory)) sites.push_back(&at(directory));
  }
  return sites;
}

std::vector<const Site*> SitePackages::around(const std::string& path) {
  std::vector<const Site*> sites = above(path);
  for (std::string prefix = directory_of(path); sites.empty() && prefix.size() > 1; prefix = directory_of(prefix)) {
    const auto [entry, inserted] = sites_by_prefix_.try_emplace(prefix);
    if (inserted) entry->second = sites_in_prefix(prefix, root_);
    for (const std::string& directory : entry->second) {
      if (is_site(directory)) sites.push_back(&at(directory));
    }
  }
  return sites;
}

std::vector<const InstalledDist*> SitePackages::owners_of(const std::string& path) {
  std::vector<const InstalledDist*> owners;
  for (const Site* site : around(path)) extend(owners, site->owners_of(path));
  return owners;
}

const InstalledDist* SitePackages::find(const std::string& name, const Strings& directories) {
  for (const std::string& directory : directories) {
    if (const InstalledDist* found = has_dist_info(directory) ? at(directory).find(name) : nullptr) return found;
  }
  return nullptr;
}

bool is_named_as_site(std::string_view directory) { return directory.ends_with("-packages"); }

std::string site_in_path(const std::string& path) {
  std::string directory = directory_of(path);
  while (directory.size() > 1 && !is_named_as_site(directory)) directory = directory_of(directory);
  return is_named_as_site(directory) ? directory : "";
}

Strings sites_in_prefix(const std::string& prefix, const Sysroot& root) {
  Strings sites;
  for (const char* pattern : {"lib*/py*/*-packages", "local/lib*/py*/*-packages"}) {
    for (const std::string& site : root.glob(prefix, pattern)) add_once(sites, root.real_path(site));
  }
  return sites;
}

std::string metadata_directory_of(const std::string& path) {
  std::string directory = path;
  while (directory.size() > 1 && !is_metadata_name(directory)) directory = directory_of(directory);
  return is_metadata_name(directory) ? directory : "";
}

bool is_environment(const std::string& directory, const Sysroot& root) {
  return root.is_file(directory + "/pyvenv.cfg") || is_conda_prefix(directory, root);
}

std::string environment_containing(const std::string& path, const Sysroot& root) {
  for (std::string directory = path; directory.size() > 1; directory = directory_of(directory)) {
    if (is_environment(directory, root)) return directory;
  }
  return "";
}

bool is_conda_prefix(const std::string& directory, const Sysroot& root) {
  return !directory.empty() && root.is_directory(directory + "/conda-meta");
}

std::string conda_prefix_of(const std::string& path, const Sysroot& root) {
  for (std::string directory = path; directory.size() > 1; directory = directory_of(directory)) {
    if (is_conda_prefix(directory, root)) return directory;
  }
  return "";
}

Strings conda_records(const std::string& prefix, const Sysroot& root) {
  return prefix.empty() ? Strings{} : root.glob(prefix, "conda-meta/*.json");
}

std::vector<CondaPackage> conda_packages(const std::string& prefix, const Sysroot& root) {
  std::vector<CondaPackage> packages;
  for (const std::string& path : conda_records(prefix, root))
    packages.push_back(parse_conda_record(read_if_present(path, root, limits::kRecord), prefix));
  return packages;
}

Strings conda_files(const std::string& prefix, const Sysroot& root) {
  Strings files;
  for (const CondaPackage& package : conda_packages(prefix, root)) extend(files, package.files);
  return files;
}

std::string conda_program_of(const std::string& prefix, const Sysroot& root) {
  std::string program = "conda";
  for (const std::string& line : split_nonempty(root.read_text_or_empty(prefix + "/conda-meta/history"), "\r\n")) {
    const Strings parts = split_nonempty(line, " ");
    if (!line.starts_with("# cmd: ") || parts.size() < 3) continue;
    program = contains(Strings{"mamba", "micromamba"}, base_name(parts[2])) ? base_name(parts[2]) : "conda";
  }
  return program;
}

CondaCache cache_state_of(const CondaPackage& package, const Sysroot& root) {
  const std::string& directory = package.cache_directory;
  if (base_name(directory) != fmt::format("{}-{}-{}", package.name, package.version, package.build))
    return CondaCache::absent;
  const JsonValue listing = parse_json(read_if_present(directory + "/info/paths.json", root, limits::kRecord));
  if (!listing.contains("paths")) return CondaCache::absent;
  const auto is_corrupt = [&](const JsonValue& entry) {
    if (json_string(entry, "path_type") != "hardlink" || !entry.contains("size_in_bytes")) return false;
    const std::string path = join_path(directory, json_string(entry, "_path"));
    const FilePtr file = file_on_disk(root.on_disk(path), path);
    return !file || entry["size_in_bytes"] != file->size();
  };
  return std::any_of(listing["paths"].begin(), listing["paths"].end(), is_corrupt) ? CondaCache::corrupt
                                                                                   : CondaCache::intact;
}

std::optional<PixiEnvironment> pixi_environment_of(const std::string& prefix, const Sysroot& root) {
  const JsonValue record = parse_json(root.read_text_or_empty(prefix + "/conda-meta/pixi"));
  if (const std::string manifest = json_string(record, "manifest_path"); root.is_file(manifest))
    return PixiEnvironment{manifest, json_string(record, "environment_name")};
  // Older versions of pixi leave no record, and a workspace may have moved since.
  if (!matches("*/.pixi/envs", directory_of(prefix))) return std::nullopt;
  for (const char* name : {"../../../pixi.toml", "../../../pyproject.toml"}) {
    if (const std::string path = join_path(prefix, name); root.is_file(path))
      return PixiEnvironment{path, base_name(prefix)};
  }
  return std::nullopt;
}

std::optional<CondaPackage> conda_owner_of(const std::string& path, const Sysroot& root) {
  const std::string prefix = conda_prefix_of(path, root);
  const std::string listed = relative_path(prefix, path);
  return find_conda_package(prefix, base_name(path), [&](const std::string& file) { return file == listed; }, root);
}

std::optional<CondaPackage> conda_package_with_file(const std::string& prefix, const std::string& file_name,
                                                    const Sysroot& root) {
  return find_conda_package(
      prefix, file_name, [&](const std::string& file) { return base_name(file) == file_name; }, root);
}

std::string file_to_replace(const std::string& path) {
  constexpr int kMaxSymlinks = 40;
  std::filesystem::path at = std::filesystem::absolute(path);
  for (int i = 0; i < kMaxSymlinks && Sysroot().is_link(at); ++i) {
    at = join_path(real_path(at.parent_path()), at.filename().string());
    if (is_link_to_cache(at)) return at;
    at = at.parent_path() / std::filesystem::read_symlink(at);
  }
  return destination_of(path);
}

bool is_installers_cache(const std::string& directory) {
  if (base_name(directory) == "pkgs")
    return is_conda_prefix(directory_of(directory), Sysroot()) || is_file(directory + "/urls.txt");
  // Build directories and uv's own environments have this tag too.
  return is_file(directory + "/CACHEDIR.TAG") && !Sysroot().glob(directory, "archive-v[0-9]*").empty();
}

bool is_installers_record(const std::string& path) {
  return matches_any(
      {"*/conda-meta/*", "*.dist-info/INSTALLER", "*.dist-info/REQUESTED", "*.dist-info/direct_url.json"}, "/" + path);
}

}  // namespace wheelfix::tree
