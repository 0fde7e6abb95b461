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
Strings editable_files(const std::string& project, const std::string& root) {
  const auto enter = [](const std::string& directory) {
    return !base_name(directory).starts_with('.') && !is_file(directory + "/pyvenv.cfg") &&
           !matches_any({"*/build/lib*", "*/build/temp*", "*/node_modules", "*/site-packages"}, directory);
  };
  Strings names;
  for (const std::string& name : walk_files(project, Links::follow, enter)) {
    if (name.ends_with(".py") || has(base_name(name), ".so"))
      names.push_back(relative_path(root, join_path(project, name)));
  }
  return names;
}

class Gatherer {
 public:
  explicit Gatherer(std::string root) : root_(std::move(root)) {}

  void add_site(const std::string& site) {
    const std::set<std::string> earlier = names_;
    for (const std::string& dist_info : find_dist_infos(site)) {
      Distribution distribution = read_distribution(dist_info, root_);
      const bool is_shadowed = earlier.contains(distribution.package.name());
      owned_.insert(distribution.files.begin(), distribution.files.end());
      if (is_shadowed) continue;
      if (const std::string project = editable_project(dist_info); !project.empty())
        extend(distribution.files, editable_files(project, root_));
      add(std::move(distribution));
    }
    add_unowned(site, earlier);
  }

  Tree finish(Workers& workers) && {
    std::set<std::string> files;
    for (const Distribution& it : distributions_) files.insert(it.files.begin(), it.files.end());
    return {Kind::directory, root_, read_files(root_, {files.begin(), files.end()}, workers),
            std::move(distributions_)};
  }

 private:
  void add(Distribution distribution) {
    names_.insert(distribution.package.name());
    distributions_.push_back(std::move(distribution));
  }

  void add_unowned(const std::string& site, const std::set<std::string>& earlier) {
    const std::string prefix = site == root_ ? "" : relative_path(root_, site);
    std::map<std::string, Strings> by_top;
    for (const std::string& path : walk_files(site, Links::follow)) {
      const std::string name = prefix.empty() ? path : prefix + "/" + path;
      if (!owned_.contains(name) && !has(path, "-info/"))
        by_top[wheel::normalise(path.substr(0, path.find_first_of("/.", 1)))].push_back(name);
    }
    for (const auto& [top, files] : by_top) {
      if (earlier.contains(top)) continue;
      const auto named =
          std::ranges::find(distributions_, top, [](const Distribution& it) { return it.package.name(); });
      if (named != distributions_.end()) {
        extend(named->files, files);
      } else if (wheel::is_valid_name(top)) {
        add({{"", "", wheel::Headers("Name: " + top + "\n"), {}}, prefix, files});
      }
    }
  }

  std::string root_;
  std::vector<Distribution> distributions_;
  std::set<std::string> names_;
  std::unordered_set<std::string> owned_;
};

}  // namespace

std::string active_environment() {
  for (const char* variable : {"VIRTUAL_ENV", "CONDA_PREFIX"}) {
    if (!environment(variable).empty()) return environment(variable);
  }
  for (const std::string& directory : words(environment("PATH"), ":")) {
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
  Gatherer gatherer(root);
  for (const std::string& site : sites) {
    if (contains(Strings{python, "python3"}, base_name(directory_of(site))) || python == "python3")
      gatherer.add_site(site);
  }
  Environment read{std::move(gatherer).finish(workers), "", ""};
  if (const std::string program = prefix_of(root) + "/bin/" + python; is_file(program))
    read.python = real_path(program);
  if (python.starts_with("python3.")) read.abi = "cpython-3" + python.substr(8);
  return read;
}

}  // namespace wheelfix::tree
