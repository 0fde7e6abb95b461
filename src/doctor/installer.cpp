#include "doctor/installer.hpp"

#include "wheelfix/check/causes.hpp"
#include "wheelfix/tree/site_packages.hpp"

namespace wheelfix::doctor {
namespace {

std::string shell_words(const Strings& texts) {
  Strings quoted;
  for (const std::string& text : texts) quoted.push_back(shell_word(text));
  return join(quoted, " ");
}

std::string in_backticks(const std::string& command) { return "`" + command + "`"; }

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

/// Removes a URL's query, which may be signed, and its user and password. An SSH user, such as `git`, is no secret.
std::string without_secrets(std::string url) {
  url.resize(std::min(url.find('?'), url.size()));
  const std::size_t scheme = url.find("://");
  if (scheme == std::string::npos) return url;
  const std::size_t host = scheme + 3;
  const std::size_t at = url.substr(0, url.find('/', host)).rfind('@');
  if (at == std::string::npos || (url.starts_with("ssh:") && url.find(':', host) > at)) return url;
  return url.erase(host, at + 1 - host);
}

/// Returns the URL of the VCS commit or remote archive that `direct_url.json` names, or "".
std::string remote_origin(const tree::DirectUrl& origin) {
  if (origin.url.empty() || (origin.vcs.empty() && origin.url.starts_with("file:"))) return "";
  std::string url = without_secrets(origin.url);
  if (!origin.vcs.empty())
    url = fmt::format("{}+{}@{}", origin.vcs, url, origin.commit.empty() ? "HEAD" : origin.commit);
  return origin.subdirectory.empty() ? url : url + "#subdirectory=" + origin.subdirectory;
}

/// conda packages, system packages and `setup.py develop` may leave an `.egg-info`, or no metadata at all.
bool has_dist_info(const wheel::Package& package, const Sysroot& root) {
  return !package.path.empty() && !tree::InstalledDist(package.path, root).is_egg_info();
}

}  // namespace

Installer::Installer(const resolve::Installation& installation, const tree::Interpreter& python, const Sysroot& root)
    : installation_(installation),
      python_(python),
      root_(root),
      is_venv_(!python.prefix.empty() && root.is_file(python.prefix + "/pyvenv.cfg")),
      is_uv_venv_(!python.prefix.empty() &&
                  has("\n" + root.read_text_or_empty(python.prefix + "/pyvenv.cfg"), "\nuv =")),
      is_conda_prefix_(tree::is_conda_prefix(python.prefix, root)) {}

/// Whether uv created the environment, or installed packages into a virtual environment that has no pip.
bool Installer::has_only_uv() const {
  const auto is_from_uv = [&](const resolve::Distribution& distribution) {
    return installer_of(distribution.name) == "uv";
  };
  return is_uv_venv_ || (is_venv_ && installation_.package("pip") == nullptr &&
                         std::ranges::any_of(installation_.distributions(), is_from_uv));
}

std::string Installer::pip(const std::string& verb) const {
  const std::string python = shell_word(python_.launcher);
  if (python_.launcher.empty()) return "pip " + verb;
  if (has_only_uv()) return fmt::format("uv pip {} --python {}", verb, python);
  const bool is_externally_managed =
      !is_venv_ && !root_.glob(python_.prefix, "lib*/python3*/EXTERNALLY-MANAGED").empty();
  const std::string arguments = verb + (is_externally_managed ? " --break-system-packages" : "");
  if (installation_.package("pip") != nullptr) return fmt::format("{} -m pip {}", python, arguments);
  return fmt::format("PIP_PYTHON={} pip {}", python, arguments);
}

std::string Installer::conda(const std::string& verb) const {
  return fmt::format("{} {} --yes --prefix {}", tree::conda_program_of(python_.prefix, root_), verb,
                     shell_word(python_.prefix));
}

std::string Installer::install(const Strings& requirements, const std::string& options) const {
  return fmt::format("`{} {}{}`", pip("install"), options.empty() ? "" : options + " ", shell_words(requirements));
}

std::string Installer::uninstall(const Strings& distributions) const {
  return fmt::format("{} {}{}", pip("uninstall"), shell_words(distributions), has_only_uv() ? "" : " --yes");
}

std::string Installer::exact_requirement(const std::string& distribution) const {
  const wheel::Package* package = installation_.package(distribution);
  if (package == nullptr || package->path.empty()) return distribution;
  const std::string origin = remote_origin(tree::InstalledDist(package->path, root_).direct_url());
  if (!origin.empty()) return distribution + " @ " + origin;
  const std::string version = package->metadata.get("Version");
  return distribution + (version.empty() ? "" : "==" + version);
}

std::string Installer::keep_only(const std::string& kept, const Strings& distributions) const {
  return fmt::format("`{} && {} --no-deps {}`", uninstall(distributions), pip("install"),
                     shell_word(exact_requirement(kept)));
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
  return install({project}, fmt::format("--force-reinstall --no-deps{} --editable",
                                        builds_on_import ? " --no-build-isolation" : ""));
}

std::string Installer::reinstall_without_links(const std::string& distribution) const {
  return fmt::format("`uv pip install --python {} --force-reinstall --no-deps --link-mode copy {}`",
                     shell_word(python_.prefix), shell_word(exact_requirement(distribution)));
}

std::string Installer::replace_with_conda(const std::string& distribution, const std::string& framework) const {
  if (!is_conda_prefix_ || installer_of(framework) != "conda" || installer_of(distribution) == "conda") return "";
  return fmt::format("`{} && {} {}`", uninstall({distribution}), conda("install"), shell_word(distribution));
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

/// Returns the name of the conda package that installed a distribution, or "".
std::string Installer::conda_package_of(const resolve::Distribution& distribution) const {
  if (!is_conda_prefix_ || distribution.files.empty()) return "";
  const auto package = tree::conda_owner_of(distribution.tree.location_of(distribution.files.back()->name()), root_);
  return package ? package->name : "";
}

std::string Installer::reinstall_without_duplicates(const resolve::Distribution& distribution) const {
  // Each run of pip uninstalls one version. uv uninstalls them all.
  const std::size_t runs = has_only_uv() ? 1 : distribution.info->superseded.size() + 1;
  return fmt::format("`{} && {} --no-deps {}`", join(Strings(runs, uninstall({distribution.name})), " && "),
                     pip("install"), shell_word(exact_requirement(distribution.name)));
}

std::string Installer::reinstall(const std::string& distribution) const {
  const resolve::Distribution* installed = installation_.distribution(distribution);
  if (installed == nullptr || installed->package == nullptr)
    return install({distribution}, "--force-reinstall --no-deps");
  if (installed->info != nullptr && !installed->info->superseded.empty())
    return reinstall_without_duplicates(*installed);
  if (installer_of(distribution) == "conda") {
    const std::string package = conda_package_of(*installed);
    if (!package.empty()) return reinstall_with_conda(package);
  }
  if (std::string command = rebuild(distribution); !command.empty()) return command;
  if (!installed->files.empty()) {
    const std::string package = debian_package_with(installed->tree.location_of(installed->files.back()->name()));
    if (!package.empty()) return apt_install("--reinstall " + shell_word(package));
  }
  // A copy outside the prefix shadows the environment's own, so it must be reinstalled in its own directory.
  const bool is_outside_prefix = python_.prefix.empty() || !installed->site.starts_with(python_.prefix + "/");
  const std::string target = is_outside_prefix ? " --upgrade --target " + shell_word(installed->site) : "";
  return install({exact_requirement(distribution)}, "--force-reinstall --no-deps" + target);
}

std::string Installer::update_with_conda(const resolve::LibraryPtr& library) const {
  const std::string path = root_.real_path(library->location);
  const auto package = path.starts_with(python_.prefix + "/") ? tree::conda_owner_of(path, root_) : std::nullopt;
  return package ? fmt::format("`{} {}`", conda("update"), shell_word(package->name)) : "";
}

std::string Installer::restore_with_conda(const std::string& distribution, const std::string& library) const {
  if (!is_conda_prefix_ || installer_of(distribution) != "conda") return "";
  // If no conda package lists the library, reinstalling the dependent package restores its dependencies.
  const auto owner = tree::conda_package_with_file(python_.prefix, library, root_);
  const std::string package = owner ? owner->name : conda_package_of(*installation_.distribution(distribution));
  return package.empty() ? "" : reinstall_with_conda(package);
}

std::string Installer::reinstall_with_conda(const std::string& package) const {
  return fmt::format("`{} --force-reinstall {}`", conda("install"), shell_word(package));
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
  const std::string command = is_red_hat ? in_backticks("dnf install --assumeyes " + shell_word(library + "()(64bit)"))
                                         : apt_install(shell_word(conventional_debian_name(library)));
  return {command,
          fmt::format("if that package does not exist, install the system package that provides `{}`", library)};
}

}  // namespace wheelfix::doctor
