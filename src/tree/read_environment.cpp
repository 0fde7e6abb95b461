#include "wheelfix/tree/read_environment.hpp"

#include <unordered_set>
#include "wheelfix/python/source.hpp"
#include "wheelfix/tree/read_directory.hpp"
#include "wheelfix/tree/site_packages.hpp"

namespace wheelfix::tree {
namespace {

/// Returns the project's directory, or "" if the distribution is not an editable install.
std::string editable_project(const std::string& dist_info, const Sysroot& root) {
  const DirectUrl origin = InstalledDist(dist_info, root).direct_url();
  return origin.is_editable && root.is_directory(origin.local_path()) ? root.real_path(origin.local_path()) : "";
}

bool is_code(const std::string& name) { return name.ends_with(".py") || is_library_name(name); }

/// Returns true if a directory under `top` may contain importable modules. setuptools' build directories and nested
/// environments do not.
bool may_be_imported(const std::string& directory, const std::string& top) {
  return !base_name(directory).starts_with('.') && !is_environment(directory, Sysroot()) &&
         !is_named_as_site(directory) &&
         !matches_any({"*/build/lib*", "*/build/temp*", "*/node_modules"}, directory.substr(top.size()));
}

/// Guesses the name of the distribution that owns a file in a site, from the first component of its path.
std::string distribution_name_for(const std::string& path) {
  std::string name = wheel::normalise(path.substr(0, path.find_first_of("/.", 1)));
  return name.erase(0, name.find_first_not_of('-'));
}

/// Lists all files in a site. A symlinked package directory is followed, unless its target is also under `sys.path`.
Strings files_in_site(const std::string& site, const Interpreter& python, const Sysroot& root) {
  Strings names = walk(root.on_disk(site)).files;
  for (const std::string& package : root.list(site)) {
    const std::string path = join_path(site, package);
    const auto has_target = [&](const PathDirectory& entry) {
      return root.real_path(path).starts_with(entry.path + "/");
    };
    if (!root.is_link(path) || !root.is_directory(path) || std::ranges::any_of(python.path, has_target)) continue;
    for (const std::string& name : walk(root.on_disk(path)).files) names.push_back(package + "/" + name);
  }
  return names;
}

class SiteReader {
 public:
  SiteReader(const Interpreter& python, const Sysroot& root, Workers& workers)
      : python_(python), root_(root), workers_(workers) {}

  std::vector<Tree> run() && {
    for (const PathDirectory& directory : python_.path) {
      const auto contains_directory = [&](const std::string& project) {
        return (directory.path + "/").starts_with(project + "/");
      };
      if (directory.is_site || std::ranges::none_of(projects_, contains_directory)) add_directory(directory);
    }
    return std::move(sites_);
  }

 private:
  Tree add(const std::string& path, std::vector<DistInfo> dist_infos) {
    std::set<std::string> names;
    for (const DistInfo& info : dist_infos) names.insert(info.files.begin(), info.files.end());
    return sites_.emplace_back(Kind::directory, path, read_files(path, {names.begin(), names.end()}, root_, workers_),
                               std::move(dist_infos), root_);
  }

  /// Reads one `sys.path` directory, skipping each distribution that an earlier directory shadows.
  void add_directory(const PathDirectory& directory) {
    std::vector<DistInfo> dist_infos = Site(directory.path, root_).describe(directory.path);
    std::erase_if(dist_infos, [](const DistInfo& info) { return info.is_superseded; });
    add_unrecorded_files(directory, dist_infos);
    std::erase_if(dist_infos, [&](const DistInfo& info) { return seen_names_.contains(info.package.name()); });
    const Tree site = add(directory.path, std::move(dist_infos));
    for (const DistInfo& info : site.dist_infos()) {
      if (!info.package.path.empty() || std::ranges::any_of(info.files, is_code))
        seen_names_.insert(info.package.name());
      const std::string project = info.package.path.empty() ? "" : editable_project(info.package.path, root_);
      if (!project.empty()) add_project(project, info, site);
    }
  }

  /// Lists the code files in a `sys.path` directory that is not a site-packages. Much in such a directory is never
  /// imported, so the only subdirectories searched are packages.
  [[nodiscard]] Strings package_files_in(const std::string& path) const {
    const std::string top = root_.on_disk(path);
    const auto should_enter = [&](const std::string& directory) {
      if (directory_of(directory) != top) return may_be_imported(directory, top);
      const std::string name = base_name(directory);
      const bool is_package =
          !Sysroot().glob(directory, "__init__.*").empty() || !Sysroot().glob(directory, "*/__init__.*").empty();
      return is_package && name != "build" && name.find_first_of(".-") == std::string::npos;
    };
    Strings names = walk(top, should_enter).files;
    std::erase_if(names, std::not_fn(is_code));
    return names;
  }

  /// Assigns each file that no RECORD lists to the distribution with the same top-level name, creating a placeholder
  /// distribution if there is none.
  void add_unrecorded_files(const PathDirectory& directory, std::vector<DistInfo>& dist_infos) const {
    std::unordered_set<std::string> owned;
    std::map<std::string, std::size_t> by_name;
    for (std::size_t i = 0; i < dist_infos.size(); ++i) {
      owned.insert(dist_infos[i].files.begin(), dist_infos[i].files.end());
      by_name.emplace(dist_infos[i].package.name(), i);
    }
    for (std::size_t i = 0; i < dist_infos.size(); ++i) {
      if (!dist_infos[i].files.empty()) continue;
      for (const std::string& name : InstalledDist(dist_infos[i].package.path, root_).top_level_names())
        by_name.emplace(distribution_name_for(name), i);
    }
    for (const std::string& name :
         directory.is_site ? files_in_site(directory.path, python_, root_) : package_files_in(directory.path)) {
      if (owned.contains(name) || !metadata_directory_of(name).empty()) continue;
      const std::string top = distribution_name_for(name);
      if (!wheel::is_valid_name(top) || !root_.is_file(join_path(directory.path, name))) continue;
      const auto [entry, inserted] = by_name.emplace(top, dist_infos.size());
      if (inserted) dist_infos.push_back({{"", "", wheel::Headers("Name: " + top + "\n"), {}}});
      dist_infos[entry->second].files.push_back(name);
      dist_infos[entry->second].unrecorded_files.insert(name);
    }
  }

  /// Reads an editable project. Build backends put its modules in different places, so this includes the whole project
  /// directory, and any directory that the backend's loader names, such as meson-python's build directory.
  void add_project(const std::string& project, const DistInfo& installed, const Tree& site) {
    projects_.push_back(project);
    Strings directories{project};
    for (const std::string& name : installed.files) {
      const FilePtr loader = has(name, "editable_loader") && name.ends_with(".py") ? site.find(name) : nullptr;
      const std::string text = loader ? text_of(loader->content()) : "";
      for (const python::Literal& literal : python::scan_source(text).literals) {
        if (literal.text.starts_with('/') && root_.is_file(std::string(literal.text) + "/build.ninja"))
          directories.emplace_back(literal.text);
      }
    }
    std::set<std::string> names;
    for (const std::string& directory : directories) {
      const std::string top = root_.on_disk(directory);
      for (const std::string& name :
           walk(top, [&](const std::string& below) { return may_be_imported(below, top); }).files) {
        if (is_code(name)) names.insert(relative_path(project, join_path(directory, name)));
      }
    }
    std::string top = root_.is_directory(project + "/src") ? "src" : "";
    for (const PathDirectory& entry : python_.path) {
      if (!entry.is_site && (entry.path + "/").starts_with(project + "/"))
        top = entry.path.substr(std::min(project.size() + 1, entry.path.size()));
    }
    add(project, {{installed.package, top, {names.begin(), names.end()}}});
  }

  const Interpreter& python_;
  const Sysroot& root_;
  Workers& workers_;
  std::vector<Tree> sites_;
  std::set<std::string> seen_names_;
  Strings projects_;
};

}  // namespace

Environment read_environment(const std::string& path, const System& system, Workers& workers) {
  Environment environment{find_interpreter(path, system), {}};
  environment.sites = SiteReader(environment.python, system.root, workers).run();
  if (environment.sites.empty()) environment.sites.emplace_back();
  return environment;
}

}  // namespace wheelfix::tree
