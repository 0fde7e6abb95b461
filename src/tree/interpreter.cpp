#include "wheelfix/tree/interpreter.hpp"

#include <map>
#include <set>
#include "wheelfix/io/error.hpp"
#include "wheelfix/io/file.hpp"
#include "wheelfix/python/entry_points.hpp"
#include "wheelfix/tree/site_packages.hpp"

namespace wheelfix::tree {
namespace {

using Settings = std::map<std::string, std::string>;

Settings read_settings(const std::string& text) {
  Settings settings;
  for (const std::string& line : split_nonempty(text, "\r\n")) {
    const std::size_t equals = line.find('=');
    if (equals != std::string::npos) settings[lower(trim(line.substr(0, equals)))] = trim(line.substr(equals + 1));
  }
  return settings;
}

/// Returns "3.12" for `python3.12` and `python3.12m`, "3.13t" for `python3.13t`, and "" for names with no version.
std::string python_version_in(const std::string& name) {
  if (!matches("python3.[0-9]*", name)) return "";
  const std::size_t end = std::min(name.find_first_not_of("0123456789", 8), name.size());
  return name.substr(6, end - 6) + (name.substr(end) == "t" ? "t" : "");
}

std::string prefix_of_executable(const std::string& program) { return directory_of(directory_of(program)); }

class PathBuilder {
 public:
  PathBuilder(const std::string& prefix, const System& system) : system_(system), root_(system.root), python_{prefix} {
    is_venv_ = root_.is_file(prefix + "/pyvenv.cfg");
    settings_ = read_settings(root_.read_text_or_empty(prefix + "/pyvenv.cfg"));
  }

  /// Builds the interpreter. `release` is the Python version of the site-packages that the user passed, or "".
  Interpreter run(const std::string& release) && {
    const Strings versions = installed_versions();
    find_program(release, versions.empty() ? "" : versions.back());
    if (python_.release.empty() && !versions.empty()) python_.release = versions.back();
    check_python_home();
    // Environment variables apply only if the interpreter can be started.
    const bool can_start = !python_.launcher.empty();
    if (can_start) {
      for (const std::string& directory : split_nonempty(system_.variable("PYTHONPATH"), ":"))
        add(root_.absolute(directory), false);
    }
    const bool uses_system_site = !is_venv_ || !settings_.contains("include-system-site-packages") ||
                                  lower(settings_["include-system-site-packages"]) == "true";
    if (is_venv_) add_sites_of(python_.prefix);
    if (is_venv_ && sites_of(python_.prefix).empty() && !versions.empty()) report_version_mismatch(versions.back());
    if (uses_system_site && can_start) add_user_site();
    if (uses_system_site) add_sites_of(is_venv_ ? python_.base_prefix : python_.prefix);
    return std::move(python_);
  }

 private:
  void find_program(const std::string& release, const std::string& newest) {
    Strings names{"python3", "python", "python" + newest};
    if (!release.empty() && !is_venv_) names = {"python" + release};
    std::string dangling;
    for (const std::string& name : names) {
      const std::string path = fmt::format("{}/bin/{}", python_.prefix, name);
      if (python_.launcher.empty() && root_.is_file(path)) python_.launcher = path;
      if (dangling.empty() && root_.is_link(path)) dangling = path;
    }
    python_.release = release;
    if (python_.launcher.empty()) {
      if (is_venv_ || !dangling.empty()) report_missing_python(dangling);
      return;
    }
    const std::string program = root_.real_path(python_.launcher);
    if (const std::string named = python_version_in(base_name(program)); !named.empty()) python_.release = named;
    if (python_.release.empty()) python_.release = configured_version();
    python_.base_prefix = prefix_of_executable(program);
    // A copied executable finds its base prefix through `home` in pyvenv.cfg, which may contain only a symlink to
    // Python.
    if (is_venv_ && python_.base_prefix == python_.prefix && !settings_["home"].empty())
      python_.base_prefix = prefix_of_executable(root_.real_path(settings_["home"] + "/python" + python_.release));
    // conda's free-threaded Python is called `python3.14` too. Only its standard library's directory has the `t`.
    const std::string library = python_.base_prefix + "/lib/python" + python_.release;
    if (!root_.is_file(library + "/os.py") && root_.is_file(library + "t/os.py")) python_.release += 't';
  }

  std::string configured_version() {
    const Strings numbers = split(settings_[settings_.contains("version") ? "version" : "version_info"], ".");
    const std::string release = numbers.size() < 2 ? "" : numbers[0] + "." + numbers[1];
    return root_.is_directory(python_.prefix + "/lib/python" + release + "t") ? release + "t" : release;
  }

  /// PYTHONHOME replaces the prefix in which Python looks for its standard library.
  void check_python_home() {
    const std::string value = system_.variable("PYTHONHOME");
    const std::string home = value.substr(0, value.find(':'));
    if (home.empty() || python_.launcher.empty() || python_.release.empty()) return;
    const std::string prefix = root_.absolute(home);
    const std::string archive = "lib*/python" + replace_all(python_.release, ".", "") + ".zip";
    if (!root_.glob(prefix, "lib*/py*" + python_.release + "/encodings").empty() ||
        !root_.glob(prefix, archive).empty()) {
      python_.base_prefix = prefix;
      return;
    }
    Finding finding{Rule::interpreter, Severity::error, python_.launcher,
                    "Python cannot start: no standard library found in PYTHONHOME", "`unset PYTHONHOME`"};
    finding.with_note(fmt::format("PYTHONHOME is `{}`, which has no `lib/python{}/encodings`", value, python_.release));
    python_.faults.push_back(finding.of_kind("python-home"));
  }

  void report_missing_python(const std::string& link) {
    Finding finding{Rule::interpreter, Severity::error, link.empty() ? python_.prefix + "/bin/python" : link,
                    "Python interpreter not found",
                    Hints{"reinstall the environment's base Python at its original path", "recreate the environment"}};
    if (!settings_["home"].empty())
      finding.with_note(fmt::format("the environment was created from the Python in `{}`", settings_["home"]));
    python_.faults.push_back(finding.of_kind("missing-python"));
  }

  void report_version_mismatch(const std::string& installed) {
    python_.faults.push_back(
        {Rule::interpreter,
         Severity::error,
         python_.launcher,
         fmt::format("Python {} cannot import the environment's packages, which were installed for Python {}",
                     python_.release, installed),
         "recreate the environment",
         {installed}});
  }

  /// Returns the Python versions that have a site-packages in the prefix, oldest first.
  [[nodiscard]] Strings installed_versions() const {
    Strings versions;
    for (const std::string& site : sites_in_prefix(python_.prefix, root_))
      add_once(versions, python_version_in(base_name(directory_of(site))));
    std::erase(versions, "");
    std::ranges::sort(versions, {}, [](const std::string& version) { return std::pair(version.size(), version); });
    return versions;
  }

  [[nodiscard]] Strings sites_of(const std::string& prefix) const {
    const std::string python = "python" + python_.release;
    Strings sites{"local/lib/" + python + "/dist-packages"};
    // Red Hat's pip installs under `/usr/local`. On other systems, that directory belongs to a separate Python.
    const bool has_local =
        !root_.is_directory(prefix + "/lib/python3/dist-packages") && !root_.is_file(prefix + "/local/bin/" + python);
    if (has_local)
      extend(sites, {"local/lib64/" + python + "/site-packages", "local/lib/" + python + "/site-packages"});
    extend(sites, {"lib64/" + python + "/site-packages", "lib/" + python + "/site-packages",
                   "lib/python3/dist-packages", "lib/" + python + "/dist-packages"});
    for (std::string& site : sites) site = join_path(prefix, site);
    extend(sites, root_.glob(prefix, "lib/pypy*/site-packages"));
    std::erase_if(sites, [&](const std::string& site) { return !root_.is_directory(site); });
    return sites;
  }

  void add_sites_of(const std::string& prefix) {
    if (prefix.empty()) return;
    for (const std::string& site : sites_of(prefix)) add(site, true);
  }

  void add_user_site() {
    const std::string home = system_.variable("HOME");
    std::string base = system_.variable("PYTHONUSERBASE");
    if (base.empty() && !home.empty()) base = home + "/.local";
    if (!base.empty() && system_.variable("PYTHONNOUSERSITE").empty())
      add(fmt::format("{}/lib/python{}/site-packages", base, python_.release), true);
  }

  void add(const std::string& directory, bool is_site) {
    const std::string path = root_.real_path(directory);
    if (!root_.is_directory(path) || !seen_.insert(path).second) return;
    python_.path.push_back({path, is_site || is_named_as_site(path)});
    if (!is_site) return;
    for (const std::string& file : root_.glob(path, "*.pth")) {
      for (const python::PathLine& line : python::directories_of_path_file(root_.read_text_or_empty(file)))
        add(line.directory.starts_with('/') ? line.directory : join_path(path, line.directory), line.is_site);
    }
  }

  const System& system_;
  const Sysroot& root_;
  Interpreter python_;
  bool is_venv_ = false;
  Settings settings_;
  std::set<std::string> seen_;
};

bool has_sites(const std::string& prefix, const Sysroot& root) { return !sites_in_prefix(prefix, root).empty(); }

constexpr int kSearchDepth = 4;

/// The directories in which tools keep environments, relative to a home directory.
constexpr std::array kEnvironmentsInHome{".cache/pypoetry/virtualenvs",
                                         ".local/share/virtualenvs",
                                         ".virtualenvs",
                                         ".pyenv/versions",
                                         ".conda/envs",
                                         "micromamba/envs",
                                         ".local/share/mamba/envs"};
/// The other directories that images commonly give to those tools.
constexpr std::array kEnvironmentsElsewhere{"var/cache/pypoetry/virtualenvs", "tmp/*/virtualenvs"};

void find_environments_under(const std::string& directory, int levels, const Sysroot& root, Strings& found) {
  if (is_environment(directory, root)) {
    if (has_sites(directory, root)) found.push_back(directory);
    if (is_conda_prefix(directory, root)) find_environments_under(directory + "/envs", 1, root, found);
    return;
  }
  // `/bin` and `/lib` are usually links into `/usr`.
  if (directory != "/" && root.is_file(directory + "/bin/python3") && has_sites(directory, root)) {
    found.push_back(directory);
    find_environments_under(directory + "/envs", 1, root, found);  // pyenv-virtualenv's
  }
  for (const std::string& name : levels == 0 ? Strings{} : root.list(directory)) {
    const std::string below = join_path(directory, name);
    const bool is_skipped = matches_any({"/proc", "/sys", "/dev", "/run", "/tmp", "/mnt", "/media", "/usr/lib*",
                                         "/usr/share", "/usr/include", "*/.cache"},
                                        below);
    if (!is_skipped && root.is_directory(below) && !root.is_link(below))
      find_environments_under(below, levels - 1, root, found);
  }
}

}  // namespace

std::optional<unsigned> Interpreter::minor_version() const {
  const Strings numbers = split(release, ".t");
  const auto number = numbers.size() < 2 ? std::nullopt : parse_number(numbers[1]);
  return number ? std::optional(static_cast<unsigned>(*number)) : std::nullopt;
}

bool has_installed_packages(const std::string& directory, const Sysroot& root) {
  return is_named_as_site(directory) || has_sites(directory, root) || !Site(directory, root).distributions().empty();
}

Interpreter find_interpreter(const std::string& path, const System& system) {
  const Sysroot& root = system.root;
  if (!root.is_directory(path)) {
    throw input_error("`{}` is not a directory", path)
        .with_hint({"pass the environment's directory, which contains `bin/python`",
                    "to check a wheel, run `wheelfix check WHEEL`"});
  }
  const std::string real = root.real_path(root.absolute(path));
  if (matches("*/lib*/py*/*-packages", real)) {
    const std::string prefix = directory_of(directory_of(directory_of(real)));
    Interpreter python = PathBuilder(prefix, system).run(python_version_in(base_name(directory_of(real))));
    if (std::ranges::count(python.path, real, &PathDirectory::path) == 0) python.path.push_back({real, true});
    return python;
  }
  if (has_sites(real, root)) return PathBuilder(real, system).run("");
  if (has_installed_packages(real, root)) return {.prefix = "", .path = {{real, true}}};
  throw input_error("nothing is installed in `{}`", path)
      .with_hint("pass a virtual environment, a conda prefix or a site-packages directory");
}

Strings likely_sites(const Strings& hints, const System& system) {
  const Sysroot& root = system.root;
  Strings directories;
  Strings prefixes;
  for (const std::string& hint : hints) {
    std::string directory = root.real_path(hint);
    if (is_environment(directory, root)) prefixes.push_back(directory);
    for (int i = 0; i < 4 && directory.size() > 1; ++i, directory = directory_of(directory))
      add_once(directories, directory);
  }
  extend(directories, split_nonempty(system.variable("PYTHONPATH"), ":"));
  extend(prefixes, {system.variable("VIRTUAL_ENV"), system.variable("CONDA_PREFIX")});
  for (const std::string& directory : split_nonempty(system.variable("PATH"), ":")) {
    if (root.is_file(directory + "/python3") || root.is_file(directory + "/python"))
      add_once(prefixes, directory_of(directory));
  }
  extend(prefixes, {system.own_prefix, system.variable("HOME") + "/.local", "/usr/local"});
  for (const std::string& prefix : prefixes) {
    const Strings sites = prefix.empty() ? Strings{} : sites_in_prefix(prefix, root);
    if (sites.empty()) continue;
    for (const PathDirectory& entry : PathBuilder(prefix, system).run("").path) add_once(directories, entry.path);
    for (const std::string& site : sites) add_once(directories, site);
  }
  return directories;
}

std::string active_environment(const System& system) {
  for (const char* variable : {"VIRTUAL_ENV", "CONDA_PREFIX"}) {
    if (!system.variable(variable).empty()) return system.variable(variable);
  }
  std::string program = system.find_program("python3");
  if (program.empty()) program = system.find_program("python");
  if (program.empty()) {
    throw usage_error("no active Python environment found")
        .with_note("VIRTUAL_ENV and CONDA_PREFIX are not set, and there is no Python on PATH")
        .with_hint("pass the environment's directory, as in `wheelfix doctor .venv`");
  }
  const OpenFilePtr file = OpenFile::open(program);
  if (as_text(file->read({0, std::min<std::uint64_t>(file->size(), 2)})) == "#!") {
    throw usage_error("cannot determine which Python the wrapper script `{}` runs", program)
        .with_hint(R"hint(run `wheelfix doctor "$(python3 -c 'import sys; print(sys.prefix)')"`)hint");
  }
  const std::string launcher_prefix = directory_of(real_path(directory_of(program)));
  return is_file(launcher_prefix + "/pyvenv.cfg") ? launcher_prefix : prefix_of_executable(real_path(program));
}

Strings find_environments(const System& system) {
  const Sysroot& root = system.root;
  Strings found;
  find_environments_under("/", kSearchDepth, root, found);
  Strings homes = root.glob("/home", "*");
  homes.emplace_back("/root");
  for (const std::string& home : homes) {
    for (const char* place : kEnvironmentsInHome) find_environments_under(join_path(home, place), 1, root, found);
    // conda lists each environment that it creates, wherever that is.
    for (const std::string& listed : split_nonempty(root.read_text_or_empty(home + "/.conda/environments.txt"), "\r\n"))
      find_environments_under(root.real_path(root.absolute(listed)), 0, root, found);
  }
  for (const char* pattern : kEnvironmentsElsewhere) {
    for (const std::string& place : root.glob("/", pattern)) find_environments_under(place, 1, root, found);
  }
  std::ranges::sort(found);
  found.erase(std::ranges::unique(found).begin(), found.end());
  if (found.empty()) {
    throw input_error("no Python environment found in the file system")
        .with_note(describe_environment_search())
        .with_hint("pass the environment's directory as an argument");
  }
  return found;
}

std::string describe_environment_search() {
  return fmt::format(
      "searched {} levels below `/`, and the usual directories of Poetry, pipenv, pyenv and conda in `/root` and "
      "`/home/*`",
      kSearchDepth);
}

bool is_file_system(const std::string& directory) {
  return !is_environment(directory, Sysroot()) && is_directory(directory + "/usr/lib");
}

}  // namespace wheelfix::tree
