#include "wheelfix/doctor/installer.hpp"

#include "wheelfix/check/causes.hpp"

namespace wheelfix::doctor {
namespace {

std::string as_words(const Strings& texts) {
  Strings quoted;
  for (const std::string& it : texts) quoted.push_back(shell_word(it));
  return join(quoted, " ");
}

}  // namespace

Installer::Installer(const resolve::Installation& installation, const tree::Interpreter& python, const Root& root)
    : installation_(installation),
      python_(python),
      root_(root),
      is_uvs_(!python.prefix.empty() && has("\n" + root.text_if_any(python.prefix + "/pyvenv.cfg"), "\nuv =")),
      is_condas_(!python.prefix.empty() && root.is_directory(python.prefix + "/conda-meta")) {}

std::string Installer::pip(const std::string& verb) const {
  const std::string python = shell_word(python_.launcher);
  if (python_.launcher.empty()) return "pip " + verb;
  if (is_uvs_) return fmt::format("uv pip {} --python {}", verb, python);
  if (installation_.package("pip") != nullptr) return fmt::format("{} -m pip {}", python, verb);
  return fmt::format("PIP_PYTHON={} pip {}", python, verb);
}

std::string Installer::install(const Strings& requirements, const std::string& options) const {
  return fmt::format("`{} {}{}`", pip("install"), options.empty() ? "" : options + " ", as_words(requirements));
}

std::string Installer::uninstall(const Strings& distributions) const {
  return fmt::format("`{} {}{}`", pip("uninstall"), as_words(distributions), is_uvs_ ? "" : " --yes");
}

std::string Installer::installer_of(const std::string& distribution) const {
  const wheel::Package* package = installation_.package(distribution);
  if (package == nullptr) return "";
  return package->path.empty() ? "conda" : std::string(trim(root_.text_if_any(package->path + "/INSTALLER")));
}

/// A record is called NAME-VERSION-BUILD.json. `path` may be the end of one.
std::string Installer::conda_package_with(const std::string& path) const {
  if (!is_condas_) return "";
  for (const std::string& record : root_.glob(python_.prefix, "conda-meta/*-*-*.json")) {
    if (!has(root_.text_if_any(record), path + "\"")) continue;
    const std::string name = base_name(record);
    return name.substr(0, name.rfind('-', name.rfind('-') - 1));
  }
  return "";
}

std::string Installer::reinstall(const std::string& distribution) const {
  const resolve::Distribution* it = installation_.distribution(distribution);
  if (it == nullptr || it->package == nullptr) return install({distribution}, "--force-reinstall --no-deps");
  if (installer_of(distribution) == "conda" && !it->files.empty()) {
    const std::string package = conda_package_with("/" + it->files.back()->name());
    if (!package.empty()) return reinstall_with_conda(package);
  }
  const std::string version = it->package->metadata.get("Version");
  // A copy that hides the environment's own must be mended where it lies.
  const bool lies_elsewhere = python_.prefix.empty() || !it->site.starts_with(python_.prefix + "/");
  const std::string target = lies_elsewhere ? " --upgrade --target " + shell_word(it->site) : "";
  return install({distribution + (version.empty() ? "" : "==" + version)}, "--force-reinstall --no-deps" + target);
}

std::string Installer::update_with_conda(const resolve::LibraryPtr& library) const {
  const std::string path = root_.real_path(library->location);
  const bool is_inside = path.starts_with(python_.prefix + "/");
  const std::string package = is_inside ? conda_package_with("\"" + path.substr(python_.prefix.size() + 1)) : "";
  return package.empty()
             ? ""
             : fmt::format("`conda update --yes --prefix {} {}`", shell_word(python_.prefix), shell_word(package));
}

std::string Installer::restore_with_conda(const std::string& distribution, const std::string& library) const {
  if (!is_condas_ || installer_of(distribution) != "conda") return "";
  // If no package lists the library, installing its user again brings what that depends on.
  std::string package = conda_package_with("/" + library);
  if (package.empty())
    package = conda_package_with("/" + installation_.distribution(distribution)->files.back()->name());
  return package.empty() ? "" : reinstall_with_conda(package);
}

std::string Installer::reinstall_with_conda(const std::string& package) const {
  return fmt::format("`conda install --yes --prefix {} --force-reinstall {}`", shell_word(python_.prefix),
                     shell_word(package));
}

std::string Installer::install_on_system(const std::string& library) const {
  const auto known = check::known_causes().packages.find(library);
  if (known == check::known_causes().packages.end())
    return fmt::format("install the system's package that has `{}`", library);
  const bool has_dpkg = root_.is_directory("/var/lib/dpkg") || !root_.is_directory("/etc/yum.repos.d");
  return has_dpkg ? fmt::format("`apt-get install {}`", known->second.at(0))
                  : fmt::format("`dnf install {}`", known->second.at(1));
}

}  // namespace wheelfix::doctor
