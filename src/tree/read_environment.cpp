#include "wheelfix/tree/read_environment.hpp"

#include <charconv>
#include <map>
#include <nlohmann/json.hpp>
#include <set>
#include <unordered_set>

#include "wheelfix/tree/read_directory.hpp"
#include "wheelfix/tree/read_disk.hpp"

namespace wheelfix::tree {
namespace {

/// The directory above `lib/python3.12/site-packages`.
std::string prefix_of(const std::string& site) { return directory_of(directory_of(directory_of(site))); }

/// A virtual environment may see the packages of the Python that it was made from.
Strings inherited_sites(const std::string& prefix) {
  const std::string path = prefix + "/pyvenv.cfg";
  std::map<std::string, std::string, std::less<>> settings;
  for (const std::string& line : words(is_file(path) ? read_text(path) : "", "\r\n")) {
    const std::size_t equals = line.find('=');
    if (equals != std::string::npos) settings.emplace(trim(line.substr(0, equals)), trim(line.substr(equals + 1)));
  }
  if (lower(settings["include-system-site-packages"]) != "true" || settings["home"].empty()) return {};
  Strings sites = site_packages_in(directory_of(settings["home"]));
  std::erase_if(sites, [](const std::string& it) { return !it.ends_with("-packages"); });
  return sites;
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

/// The project's directory, or "" if the distribution is not editable.
std::string editable_project(const std::string& dist_info) {
  using Json = nlohmann::json;
  const std::string path = dist_info + "/direct_url.json";
  if (!is_file(path)) return "";
  try {
    const Json origin =
        Json::parse(read_text(path), [](int depth, Json::parse_event_t, const Json&) { return depth < 4; });
    const std::string url = origin.at("url");
    if (!origin.at("dir_info").value("editable", false) || !url.starts_with("file:///")) return "";
    const std::string project = percent_decoded(url.substr(7));
    return is_directory(project) ? real_path(project) : "";
  } catch (const Json::exception&) {
    return "";  // it was installed from an archive
  }
}

/// Back ends differ in where they put an editable project's modules, so all of its directory counts, but for what
/// Python never imports: setuptools' copies, and other environments.
Strings editable_files(const std::string& project) {
  const auto enter = [](const std::string& directory) {
    return !base_name(directory).starts_with('.') && !is_file(directory + "/pyvenv.cfg") &&
           !matches_any({"*/build/lib*", "*/build/temp*", "*/node_modules", "*/site-packages"}, directory);
  };
  Strings names;
  for (const std::string& name : walk(project, enter).files) {
    if (name.ends_with(".py") || has(base_name(name), ".so")) names.push_back(name);
  }
  return names;
}

/// Adds a distribution for each top-level name that has files of none, or gives those to the one of that name.
void add_unowned(const std::string& site, std::vector<DistInfo>& dist_infos) {
  std::unordered_set<std::string> owned;
  std::map<std::string, std::size_t> by_name;
  for (const DistInfo& it : dist_infos) {
    owned.insert(it.files.begin(), it.files.end());
    by_name.emplace(it.package.name(), &it - dist_infos.data());
  }
  for (const std::string& name : walk(site).files) {
    if (owned.contains(name) || has(name, "-info/")) continue;
    const std::string top = wheel::normalise(name.substr(0, name.find_first_of("/.", 1)));
    if (!wheel::is_valid_name(top)) continue;
    const auto [entry, fresh] = by_name.emplace(top, dist_infos.size());
    if (fresh) dist_infos.push_back({{"", "", wheel::Headers("Name: " + top + "\n"), {}}});
    dist_infos[entry->second].files.push_back(name);
  }
}

Tree read_site(const std::string& site, std::vector<DistInfo> dist_infos, Workers& workers) {
  std::set<std::string> names;
  for (const DistInfo& it : dist_infos) names.insert(it.files.begin(), it.files.end());
  return {Kind::directory, site, read_files(site, {names.begin(), names.end()}, workers), std::move(dist_infos)};
}

/// A distribution is left out if an earlier site has one of its name.
std::vector<Tree> read_sites(const Strings& paths, Workers& workers) {
  std::vector<Tree> sites;
  std::set<std::string> earlier;
  for (const std::string& path : paths) {
    std::vector<DistInfo> dist_infos;
    for (const std::string& it : find_dist_infos(path)) dist_infos.push_back(read_dist_info(it, path));
    add_unowned(path, dist_infos);
    std::erase_if(dist_infos, [&](const DistInfo& it) { return earlier.contains(it.package.name()); });
    const Tree site = sites.emplace_back(read_site(path, std::move(dist_infos), workers));
    for (const DistInfo& it : site.dist_infos()) {
      earlier.insert(it.package.name());
      const std::string project = it.package.path.empty() ? "" : editable_project(it.package.path);
      if (project.empty()) continue;
      const std::string top = is_directory(project + "/src") ? "src" : "";
      sites.push_back(read_site(project, {{it.package, top, editable_files(project)}}, workers));
    }
  }
  return sites;
}

}  // namespace

std::string active_environment(const Machine& machine) {
  for (const char* variable : {"VIRTUAL_ENV", "CONDA_PREFIX"}) {
    if (!machine.variable(variable).empty()) return machine.variable(variable);
  }
  for (const std::string& directory : words(machine.variable("PATH"), ":")) {
    if (is_file(directory + "/python3") || is_file(directory + "/python")) return directory_of(real_path(directory));
  }
  throw misused("no environment was named, and none is active").with_hint("give its directory");
}

Environment read_environment(const std::string& path, Workers& workers) {
  if (!is_directory(path)) throw damaged("`{}` is not a directory", path).with_hint("`check` judges a wheel");
  Strings sites = site_packages_in(path);
  const std::string root = sites.front();
  if (!root.ends_with("-packages") && find_dist_infos(root).empty()) {
    throw damaged("nothing is installed in `{}`", path)
        .with_hint("give a virtual environment, a conda prefix or a site-packages");
  }
  // A prefix may hold several Pythons, whose packages never meet. Debian's `python3` serves them all.
  const std::string python = base_name(directory_of(root));
  for (const std::string& site : inherited_sites(prefix_of(root))) add_once(sites, site);
  std::erase_if(sites, [&](const std::string& site) {
    return python != "python3" && !contains(Strings{python, "python3"}, base_name(directory_of(site)));
  });
  Environment read{read_sites(sites, workers), "", ""};
  if (const std::string program = prefix_of(root) + "/bin/" + python; is_file(program))
    read.python = real_path(program);
  if (python.starts_with("python3.")) read.abi = "cp3" + python.substr(8);
  return read;
}

}  // namespace wheelfix::tree
