#include "wheelfix/tree/read_environment.hpp"

#include <charconv>
#include <nlohmann/json.hpp>
#include <unordered_set>
#include "wheelfix/python/source.hpp"
#include "wheelfix/tree/read_directory.hpp"

namespace wheelfix::tree {
namespace {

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
std::string editable_project(const std::string& dist_info, const Root& root) {
  const std::string text = root.text_if_any(dist_info + "/direct_url.json");
  if (text.empty()) return "";
  try {
    const auto origin = nlohmann::json::parse(text, [](int depth, auto, const auto&) { return depth < 4; });
    const std::string url = origin.at("url");
    if (!origin.at("dir_info").value("editable", false) || !url.starts_with("file:///")) return "";
    const std::string project = percent_decoded(url.substr(7));
    return root.is_directory(project) ? root.real_path(project) : "";
  } catch (const nlohmann::json::exception&) {
    return "";  // it was installed from an archive
  }
}

bool is_code(const std::string& name) { return name.ends_with(".py") || is_library_name(name); }

/// Not setuptools' copies, nor other environments.
bool may_be_imported(const std::string& directory) {
  return !base_name(directory).starts_with('.') && !is_file(directory + "/pyvenv.cfg") &&
         !matches_any({"*/build/lib*", "*/build/temp*", "*/node_modules", "*/site-packages"}, directory);
}

class SiteReader {
 public:
  SiteReader(const Interpreter& python, const Root& root, Workers& workers)
      : python_(python), root_(root), workers_(workers) {}

  std::vector<Tree> run() && {
    for (const PathDirectory& it : python_.path) {
      const auto holds_it = [&](const std::string& project) { return (it.path + "/").starts_with(project + "/"); };
      if (it.is_site || std::ranges::none_of(projects_, holds_it)) add_directory(it);
    }
    return std::move(sites_);
  }

 private:
  Tree add(const std::string& path, std::vector<DistInfo> dist_infos) {
    std::set<std::string> names;
    for (const DistInfo& it : dist_infos) names.insert(it.files.begin(), it.files.end());
    return sites_.emplace_back(Kind::directory, path, read_files(path, {names.begin(), names.end()}, root_, workers_),
                               std::move(dist_infos), root_);
  }

  /// A distribution is left out if an earlier directory has one of its name.
  void add_directory(const PathDirectory& directory) {
    std::vector<DistInfo> dist_infos;
    for (const std::string& it : root_.glob(directory.path, "*.dist-info")) {
      if (root_.is_file(it + "/METADATA") || root_.is_link(it + "/METADATA"))
        dist_infos.push_back(read_dist_info(it, directory.path, root_));
    }
    add_strays(directory, dist_infos);
    std::erase_if(dist_infos, [&](const DistInfo& it) { return earlier_.contains(it.package.name()); });
    const Tree site = add(directory.path, std::move(dist_infos));
    for (const DistInfo& it : site.dist_infos()) {
      if (!it.package.path.empty() || std::ranges::any_of(it.files, is_code)) earlier_.insert(it.package.name());
      const std::string project = it.package.path.empty() ? "" : editable_project(it.package.path, root_);
      if (!project.empty()) add_project(project, it, site);
    }
  }

  /// A directory that is merely on the path holds much that is never imported, so only its packages count.
  [[nodiscard]] Strings loose_files(const std::string& path) const {
    const std::string top = root_.on_disk(path);
    const auto enter = [&](const std::string& directory) {
      if (directory_of(directory) != top) return may_be_imported(directory);
      const std::string name = base_name(directory);
      const bool is_package =
          !Root().glob(directory, "__init__.*").empty() || !Root().glob(directory, "*/__init__.*").empty();
      return is_package && name != "build" && name.find_first_of(".-") == std::string::npos;
    };
    Strings names = walk(top, enter).files;
    std::erase_if(names, std::not_fn(is_code));
    return names;
  }

  /// Adds a distribution for each top-level name that has files of none, or gives those to the one of that name.
  void add_strays(const PathDirectory& directory, std::vector<DistInfo>& dist_infos) const {
    std::unordered_set<std::string> owned;
    std::map<std::string, std::size_t> by_name;
    for (std::size_t i = 0; i < dist_infos.size(); ++i) {
      owned.insert(dist_infos[i].files.begin(), dist_infos[i].files.end());
      by_name.emplace(dist_infos[i].package.name(), i);
    }
    for (const std::string& name :
         directory.is_site ? walk(root_.on_disk(directory.path)).files : loose_files(directory.path)) {
      if (owned.contains(name) || has(name, "-info/") || name.ends_with("-info")) continue;
      std::string top = wheel::normalise(name.substr(0, name.find_first_of("/.", 1)));
      top.erase(0, top.find_first_not_of('-'));
      if (!wheel::is_valid_name(top) || !root_.is_file(join_path(directory.path, name))) continue;
      const auto [entry, fresh] = by_name.emplace(top, dist_infos.size());
      if (fresh) dist_infos.push_back({{"", "", wheel::Headers("Name: " + top + "\n"), {}}});
      dist_infos[entry->second].files.push_back(name);
      dist_infos[entry->second].strays.insert(name);
    }
  }

  /// Back ends differ in where they put an editable project's modules. So all of its directory counts, and so does any
  /// directory that the back end's own loader names, such as meson-python's for the build.
  void add_project(const std::string& project, const DistInfo& installed, const Tree& site) {
    projects_.push_back(project);
    Strings directories{project};
    for (const std::string& name : installed.files) {
      const FilePtr loader = has(name, "editable_loader") && name.ends_with(".py") ? site.find(name) : nullptr;
      const std::string text = loader ? text_of(loader->content()) : "";
      for (const python::Literal& it : python::scan_source(text).literals) {
        if (it.text.starts_with('/') && root_.is_file(std::string(it.text) + "/build.ninja"))
          directories.emplace_back(it.text);
      }
    }
    std::set<std::string> names;
    for (const std::string& directory : directories) {
      for (const std::string& name : walk(root_.on_disk(directory), may_be_imported).files) {
        if (is_code(name)) names.insert(relative_path(project, join_path(directory, name)));
      }
    }
    std::string top = root_.is_directory(project + "/src") ? "src" : "";
    for (const PathDirectory& it : python_.path) {
      if (!it.is_site && (it.path + "/").starts_with(project + "/"))
        top = it.path.substr(std::min(project.size() + 1, it.path.size()));
    }
    add(project, {{installed.package, top, {names.begin(), names.end()}}});
  }

  const Interpreter& python_;
  const Root& root_;
  Workers& workers_;
  std::vector<Tree> sites_;
  std::set<std::string> earlier_;
  Strings projects_;
};

}  // namespace

Environment read_environment(const std::string& path, const Machine& machine, Workers& workers) {
  Environment environment{find_interpreter(path, machine), {}};
  environment.sites = SiteReader(environment.python, machine.root, workers).run();
  if (environment.sites.empty()) environment.sites.emplace_back();
  return environment;
}

}  // namespace wheelfix::tree
