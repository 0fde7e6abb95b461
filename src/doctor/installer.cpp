#include "doctor/installer.hpp"

#include "wheelfix/check/causes.hpp"
#include "wheelfix/tree/site_packages.hpp"
#include "wheelfix/wheel/version.hpp"

namespace wheelfix::doctor {
namespace {

/// Returns an `apt-get install` command. It updates first, because a container image usually has no package lists.
std::string apt_install(const std::string& arguments) {
  return in_backticks("apt-get update && apt-get install --yes --no-install-recommends " + arguments);
}

/// By Debian's policy, `libfoo.so.1` is in `libfoo1`, and `libfoo_2.so.1` in `libfoo-2-1`.
std::string conventional_debian_name(const std::string& library) {
  const LibraryName name(library);
  const std::string stem = replace_all(lower(name.stem), "_", "-");
  return stem + (matches("*[0-9]", stem) ? "-" : "") + name.version;
}

/// Returns the URL of the VCS commit, archive or directory that `direct_url.json` names, or "".
std::string url_of(const tree::DirectUrl& origin) {
  if (origin.url.empty()) return "";
  std::string url = without_secrets(origin.url);
  if (!origin.vcs.empty())
    url = fmt::format("{}+{}@{}", origin.vcs, url, origin.commit.empty() ? "HEAD" : origin.commit);
  return origin.subdirectory.empty() ? url : url + "#subdirectory=" + origin.subdirectory;
}

/// conda packages, system packages and `setup.py develop` may leave an `.egg-info`, or no metadata at all.
bool has_dist_info(const wheel::Package& package, const Sysroot& root) {
  return !package.path.empty() && !tree::InstalledDist(package.path, root).is_egg_info();
}

/// Returns the index that has a package's build if its version has a local label, such as `+cpu`, or "" if that index
/// is not known. Public indexes accept no such version.
std::string index_of_local_version(const wheel::Package* package) {
  if (package == nullptr) return "";
  const auto& indexes = check::known_causes().local_version_index;
  const auto index = indexes.find(package->name());
  const std::optional<wheel::Version> version = wheel::Version::parse(package->metadata.get("Version"));
  if (index == indexes.end() || !version || version->is_prerelease()) return "";
  const std::string label = join(version->local, ".");
  return matches_any({"cpu", "xpu", "cu[0-9][0-9][0-9]", "rocm[0-9].[0-9]"}, label) ? index->second + label : "";
}

}  // namespace

std::string in_backticks(const std::string& command) { return "`" + command + "`"; }

std::string as_alternative(const std::string& hint) {
  return fmt::format(fmt::runtime(hint.starts_with('`') ? "alternatively, run {}" : "alternatively, {}"), hint);
}

Installer::Installer(const resolve::Installation& installation, const tree::Interpreter& python, const Sysroot& root)
    : installation_(installation),
      python_(python),
      root_(root),
      conda_(python.prefix, root),
      is_venv_(!python.prefix.empty() && root.is_file(python.prefix + "/pyvenv.cfg")),
      is_uv_venv_(!python.prefix.empty() &&
                  has("\n" + root.read_text_or_empty(python.prefix + "/pyvenv.cfg"), "\nuv =")) {}

/// Whether uv created the environment, or installed packages into a virtual environment that has no pip.
bool Installer::has_only_uv() const {
  const auto is_from_uv = [&](const resolve::Distribution& distribution) {
    return installer_of(distribution.name) == "uv";
  };
  return is_uv_venv_ || (is_venv_ && installation_.package("pip") == nullptr &&
                         std::ranges::any_of(installation_.distributions(), is_from_uv));
}

bool Installer::is_from_pixi(const std::string& distribution) const {
  return conda_.is_pixi() && !contains(Strings{"pip", "uv"}, installer_of(distribution));
}

/// Returns the path of the pip that `ensurepip` would install, which runs straight from its wheel, or "".
std::string Installer::bundled_pip() const {
  Strings wheels =
      root_.glob(python_.base_prefix, fmt::format("lib*/python{}/ensurepip/_bundled/pip-*.whl", python_.release));
  if (python_.base_prefix == "/usr") extend(wheels, root_.glob("/usr/share/python-wheels", "pip-*.whl"));
  return wheels.empty() ? "" : wheels.front() + "/pip";
}

std::string Installer::pip(const std::string& verb) const {
  const std::string python = shell_word(python_.launcher);
  if (python_.launcher.empty()) return "pip " + verb;
  if (has_only_uv()) return fmt::format("uv pip {} --python {}", verb, python);
  const bool is_externally_managed =
      !is_venv_ && !root_.glob(python_.prefix, "lib*/python3*/EXTERNALLY-MANAGED").empty();
  const std::string arguments = verb + (is_externally_managed ? " --break-system-packages" : "");
  if (installation_.package("pip") != nullptr) return fmt::format("{} -m pip {}", python, arguments);
  if (const std::string bundled = bundled_pip(); !bundled.empty())
    return fmt::format("{} {} {}", python, shell_word(bundled), arguments);
  // Before 22.3, pip rejects `--python`. It would ignore PIP_PYTHON, and change another environment.
  return fmt::format("pip --python {} {}", python, arguments);
}

std::string Installer::pip_install(const Strings& requirements, Strings options) const {
  // The default index would replace a build for one kind of GPU with its own.
  for (const std::string& requirement : requirements) {
    const std::string index = index_of_local_version(installation_.package(wheel::required_name(requirement)));
    if (!index.empty() && !contains(options, index)) extend(options, {"--extra-index-url", index});
  }
  extend(options, requirements);
  return fmt::format("{} {}", pip("install"), shell_words(options));
}

std::string Installer::install(const Strings& requirements) const {
  // pip must not overwrite conda's files.
  Strings specs;
  Strings others;
  std::optional<tree::CondaPackage> like;
  for (const std::string& text : requirements) {
    const std::optional<wheel::Requirement> requirement = wheel::Requirement::parse(text);
    const auto package = requirement ? conda_package_of(requirement->name) : std::nullopt;
    if (requirement && package) {
      specs.push_back(package->name + requirement->versions);
      like = package;
    } else {
      others.push_back(text);
    }
  }
  Strings commands;
  if (!specs.empty()) commands.push_back(conda_.install(specs, like));
  if (!others.empty())
    commands.push_back(conda_.is_pixi() ? conda_.pixi("add --pypi", others) : pip_install(others, {}));
  return in_backticks(join(commands, " && "));
}

std::string Installer::install_absent(const Strings& requirements, const std::string& distribution) const {
  // conda has its own names for them, which it knows from the dependent package.
  const auto package = conda_package_of(distribution);
  return package ? in_backticks(conda_.restore_dependencies(*package)) : install(requirements);
}

/// Otherwise, the default index may have a stranger's package of that name.
bool Installer::is_from_default_index(const std::string& distribution) const {
  const wheel::Package* package = installation_.package(distribution);
  return package != nullptr && !package->path.empty() &&
         tree::InstalledDist(package->path, root_).direct_url().url.empty() &&
         (!has(package->metadata.get("Version"), "+") || !index_of_local_version(package).empty());
}

std::string Installer::upgrade(const Strings& distributions) const {
  std::vector<tree::CondaPackage> packages;
  Strings others;
  for (const std::string& name : distributions) {
    const auto package = conda_package_of(name);
    if (!package && !is_from_default_index(name))
      return fmt::format("install a newer version of {} from the place that it came from", name);
    package ? packages.push_back(*package) : others.push_back(name);
  }
  Strings commands;
  if (!packages.empty()) commands.push_back(conda_.update(packages));
  // uv's `--upgrade` would upgrade all their dependencies too.
  Strings options = has_only_uv() ? Strings{} : Strings{"--upgrade"};
  for (const std::string& name : has_only_uv() ? others : Strings{}) extend(options, {"--upgrade-package", name});
  if (!others.empty())
    commands.push_back(is_from_pixi(others[0]) ? conda_.pixi("update", others) : pip_install(others, options));
  return in_backticks(join(commands, " && "));
}

std::string Installer::uninstall(const Strings& distributions) const {
  return fmt::format("{} {}{}", pip("uninstall"), shell_words(distributions), has_only_uv() ? "" : " --yes");
}

/// uv installs hard links to the files in its cache, so writing to an installed file changes the cached one too.
std::string Installer::fresh_copy() const { return has_only_uv() ? " --no-cache --link-mode copy" : ""; }

std::string Installer::install_same_build(const std::string& command, const std::string& distribution) const {
  const wheel::Package* package = installation_.package(distribution);
  const auto with = [&](const Strings& arguments) { return fmt::format("`{} {}`", command, shell_words(arguments)); };
  if (package == nullptr || package->path.empty()) return with({distribution});
  const std::string version = package->metadata.get("Version");
  const std::string pinned = distribution + (version.empty() ? "" : "==" + version);
  const tree::DirectUrl origin = tree::InstalledDist(package->path, root_).direct_url();
  // conda's packages name the directory that they were built in.
  if (!origin.url.empty() && installer_of(distribution) != "conda") {
    const std::string path = origin.local_path();
    std::string from_origin = with({distribution + " @ " + url_of(origin)});
    if (path.empty() || root_.is_file(path) || root_.is_directory(path)) return from_origin;
    return fmt::format("restore {}, from which {} was installed, and then run {}", shell_word(path), distribution,
                       from_origin);
  }
  if (!has(version, "+")) return with({pinned});
  if (const std::string index = index_of_local_version(package); !index.empty())
    return with({"--index-url", index, pinned});
  return fmt::format("run {}, where URL is the index that this build came from", with({"--index-url", "URL", pinned}));
}

std::string Installer::keep_only(const std::string& kept, const Strings& distributions) const {
  if (const auto package = conda_package_of(kept)) {
    Strings others = distributions;
    std::erase(others, kept);
    return fmt::format("`{} && {}`", uninstall(others), conda_.reinstall(*package));
  }
  return install_same_build(fmt::format("{} && {} --no-deps{}", uninstall(distributions), pip("install"), fresh_copy()),
                            kept);
}

/// `2.11.0+cpu` satisfies `==2.11.0`, so it must be uninstalled first.
std::string Installer::replace_local_version(const std::string& distribution) const {
  const std::string version = installation_.package(distribution)->metadata.get("Version");
  const std::string public_version =
      distribution + (version.empty() ? "" : "==" + version.substr(0, version.find('+')));
  return fmt::format("`{} && {} {}`", uninstall({distribution}), pip("install"), shell_word(public_version));
}

std::string Installer::debian_package_with(const std::string& path) const {
  if (!path.starts_with("/usr/lib/")) return "";
  for (const std::string& list : root_.glob("/var/lib/dpkg/info", "python3*.list")) {
    const std::string name = base_name(list);
    if (has(root_.read_text_or_empty(list), "\n" + path + "\n")) return name.substr(0, name.rfind('.'));
  }
  return "";
}

std::string Installer::rebuild(const std::string& distribution) const {
  const std::vector<const resolve::Distribution*> parts = installation_.distributions_named(distribution);
  if (parts.empty() || parts.back()->package == nullptr) return "";
  // `setup.py develop` leaves no dist-info, and only puts the project or its `src` on the path.
  const bool is_develop_install =
      !has_dist_info(*parts.back()->package, root_) && !tree::is_named_as_site(parts.back()->site);
  if (parts.size() == 1 && !is_develop_install) return "";
  std::string project = parts.back()->tree.root();
  if (is_develop_install && base_name(project) == "src") project = directory_of(project);
  if (!root_.is_file(project + "/setup.py") && !root_.is_file(project + "/pyproject.toml")) return "";
  // meson-python rebuilds on each import, so it needs the build tools that it was installed with.
  const bool builds_on_import = std::ranges::any_of(
      parts.front()->files, [](const tree::FilePtr& file) { return file->name().ends_with("_editable_loader.py"); });
  return fmt::format("`{} --force-reinstall --no-deps{} --editable {}`", pip("install"),
                     builds_on_import ? " --no-build-isolation" : "", shell_word(project));
}

/// A copied environment has many such packages, which depend on each other, so one command replaces all that came from
/// the default index.
std::string Installer::replace_foreign(const std::string& distribution) const {
  const resolve::Distribution& installed = *installation_.distribution(distribution);
  if (tree::InstalledDist(installed.package->path, root_).direct_url().url.ends_with(".whl"))
    return fmt::format("install a Linux wheel of {}", installation_.describe(distribution));
  const auto is_from_index = [&](const resolve::Distribution& other) {
    return other.package != nullptr && other.site == installed.site && !other.package->foreign_kind().empty() &&
           is_from_default_index(other.name) && !has(other.package->metadata.get("Version"), "+");
  };
  if (!is_from_index(installed)) return reinstall(distribution);
  Strings pins;
  for (const resolve::Distribution& other : installation_.distributions()) {
    if (is_from_index(other)) pins.push_back(other.name + "==" + other.package->metadata.get("Version"));
  }
  return fmt::format("`{} --force-reinstall --no-deps{} {}`", pip("install"), target_of(installed), shell_words(pins));
}

/// A copy outside the prefix shadows the environment's own, so it must be reinstalled in its own directory.
std::string Installer::target_of(const resolve::Distribution& distribution) const {
  const bool is_outside_prefix = python_.prefix.empty() || !distribution.site.starts_with(python_.prefix + "/");
  return is_outside_prefix ? " --upgrade --target " + shell_word(distribution.site) : "";
}

std::string Installer::reinstall_without_links(const std::string& distribution) const {
  return install_same_build(fmt::format("uv pip install --python {} --force-reinstall --no-deps --link-mode copy",
                                        shell_word(python_.prefix)),
                            distribution);
}

std::string Installer::replace_with_conda(const std::string& distribution, const std::string& framework) const {
  const auto package = conda_package_of(framework);
  if (!package || installer_of(distribution) == "conda") return "";
  const std::string remove =
      is_from_pixi(distribution) ? conda_.pixi("remove --pypi", {distribution}) : uninstall({distribution});
  return fmt::format("`{} && {}`", remove, conda_.install({distribution}, package));
}

std::string Installer::restore_python(const std::string& release) const {
  if (!is_venv_ || release.empty()) return "";
  const std::string prefix = shell_word(python_.prefix);
  const bool has_system_packages =
      has(lower(root_.read_text_or_empty(python_.prefix + "/pyvenv.cfg")), "site-packages = true");
  const std::string create_venv = is_uv_venv_ ? "uv venv --allow-existing --python " + shell_word(release)
                                              : shell_word("python" + release) + " -m venv";
  return fmt::format("`rm -f {0}/bin/python {0}/bin/python3 {0}/bin/python3.[0-9]* && {1}{2} {0}`", prefix, create_venv,
                     has_system_packages ? " --system-site-packages" : "");
}

std::string Installer::installer_of(const std::string& distribution) const {
  const wheel::Package* package = installation_.package(distribution);
  if (package == nullptr) return "";
  return has_dist_info(*package, root_) ? tree::InstalledDist(package->path, root_).installer() : "conda";
}

std::optional<tree::CondaPackage> Installer::conda_package_of(const std::string& distribution) const {
  if (!conda_.is_prefix() || installer_of(distribution) != "conda") return std::nullopt;
  const resolve::Distribution& installed = *installation_.distribution(distribution);
  if (auto owner = conda_.owner_of(installed.package->path + "/METADATA")) return owner;
  if (installed.files.empty()) return std::nullopt;
  return conda_.owner_of(installed.tree.location_of(installed.files.back()->name()));
}

std::string Installer::reinstall_without_duplicates(const resolve::Distribution& distribution) const {
  // Each run of pip uninstalls one version. uv uninstalls them all.
  const std::size_t runs = has_only_uv() ? 1 : distribution.info->superseded.size() + 1;
  const std::string uninstall_all = join(Strings(runs, uninstall({distribution.name})), " && ");
  if (const auto package = conda_package_of(distribution.name))
    return fmt::format("`{} && {}`", uninstall_all, conda_.reinstall(*package));
  return install_same_build(fmt::format("{} && {} --no-deps{}", uninstall_all, pip("install"), fresh_copy()),
                            distribution.name);
}

std::string Installer::reinstall(const std::string& distribution) const {
  const std::string force = fmt::format("{} --force-reinstall --no-deps{}", pip("install"), fresh_copy());
  const resolve::Distribution* installed = installation_.distribution(distribution);
  if (installed == nullptr || installed->package == nullptr) return install_same_build(force, distribution);
  if (installed->info != nullptr && !installed->info->superseded.empty())
    return reinstall_without_duplicates(*installed);
  if (const auto package = conda_package_of(distribution)) return in_backticks(conda_.reinstall(*package));
  if (is_from_pixi(distribution)) return in_backticks(conda_.reinstall_with_pixi(distribution));
  if (std::string command = rebuild(distribution); !command.empty()) return command;
  if (!installed->files.empty()) {
    const std::string package = debian_package_with(installed->tree.location_of(installed->files.back()->name()));
    if (!package.empty()) return apt_install("--reinstall " + shell_word(package));
  }
  return install_same_build(force + target_of(*installed), distribution);
}

std::string Installer::restore_conda_library(const std::string& library,
                                             const std::optional<tree::CondaPackage>& dependent) const {
  if (!dependent) return "";
  const auto owner = tree::conda_package_with_file(python_.prefix, library, root_);
  return in_backticks(owner ? conda_.reinstall(*owner) : conda_.restore_dependencies(*dependent));
}

std::string Installer::restore_with_conda(const std::string& distribution, const std::string& library) const {
  return restore_conda_library(library, conda_package_of(distribution));
}

Hints Installer::restore_for_python(const std::string& library, const std::string& file) const {
  const std::string command = restore_conda_library(library, conda_.owner_of(file));
  return command.empty() ? install_on_system(library) : Hints(command);
}

Hints Installer::install_on_system(const std::string& library) const {
  const bool is_red_hat = !root_.is_directory("/var/lib/dpkg") && root_.is_directory("/etc/yum.repos.d");
  const bool is_alpine = root_.is_directory("/lib/apk/db");
  std::string fallback = fmt::format("install the system package that provides `{}`", library);
  if (is_alpine) return is_library_name(library) ? in_backticks("apk add " + shell_word("so:" + library)) : fallback;
  if (const auto known = check::known_causes().packages.find(library); known != check::known_causes().packages.end())
    return is_red_hat ? in_backticks("dnf install --assumeyes " + known->second.at(1))
                      : apt_install(known->second.at(0));
  // A name with a hash in it is a wheel's bundled copy, which no system package provides.
  if (!matches("lib*.so.[0-9]*", library) || gpu::unhashed(library) != library) return fallback;
  if (is_red_hat) return in_backticks("dnf install --assumeyes " + shell_word(library + "()(64bit)"));
  return {fmt::format("{} (the package's name is a guess, made from the library's)",
                      apt_install(shell_word(conventional_debian_name(library)))),
          fmt::format("if that package does not exist, install the system package that provides `{}`", library)};
}

}  // namespace wheelfix::doctor
