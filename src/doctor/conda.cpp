#include "doctor/conda.hpp"

namespace wheelfix::doctor {
namespace {

/// Appends the channel that a package came from, since the tool's configuration need not list it. A package's URL is
/// `CHANNEL/SUBDIR/FILE`, and the channel may contain `/t/TOKEN`.
void add_channel(Strings& arguments, const tree::CondaPackage& package) {
  Strings parts = split(without_secrets(package.url), "/");
  if (!has(package.url, "://") || parts.size() < 5) return;
  parts.resize(parts.size() - 2);
  const auto token = std::ranges::find(parts, "t");
  parts.erase(token, token + std::min<std::ptrdiff_t>(2, parts.end() - token));
  if (const std::string url = join(parts, "/"); !contains(arguments, url)) extend(arguments, {"--channel", url});
}

}  // namespace

std::string shell_words(const Strings& texts) {
  Strings quoted;
  for (const std::string& text : texts) quoted.push_back(shell_word(text));
  return join(quoted, " ");
}

std::string without_secrets(std::string url) {
  url.resize(std::min(url.find('?'), url.size()));
  const std::size_t scheme = url.find("://");
  if (scheme == std::string::npos) return url;
  const std::size_t host = scheme + 3;
  const std::size_t at = url.substr(0, url.find('/', host)).rfind('@');
  if (at == std::string::npos || (url.starts_with("ssh:") && url.find(':', host) > at)) return url;
  return url.erase(host, at + 1 - host);
}

Conda::Conda(std::string prefix, const Sysroot& root)
    : prefix_(std::move(prefix)),
      root_(root),
      is_prefix_(tree::is_conda_prefix(prefix_, root)),
      program_(tree::conda_program_of(prefix_, root)),
      pixi_(is_prefix_ ? tree::pixi_environment_of(prefix_, root) : std::nullopt) {}

std::optional<tree::CondaPackage> Conda::owner_of(const std::string& path) const {
  return is_prefix_ && path.starts_with(prefix_ + "/") ? tree::conda_owner_of(path, root_) : std::nullopt;
}

std::string Conda::run(const std::string& verb, const Strings& arguments) const {
  return fmt::format("{} {} --yes --prefix {} {}", program_, verb, shell_word(prefix_), shell_words(arguments));
}

std::string Conda::pixi(const std::string& verb, const Strings& arguments) const {
  return fmt::format("pixi {} --manifest-path {} {}", verb,
                     shell_word(pixi_.value_or(tree::PixiEnvironment{}).manifest), shell_words(arguments));
}

std::string Conda::reinstall_with_pixi(const std::string& name) const {
  return pixi("reinstall", {"--frozen", "--environment", pixi_.value_or(tree::PixiEnvironment{}).name, name});
}

std::string Conda::install(const Strings& specs, const std::optional<tree::CondaPackage>& like) const {
  if (pixi_) return pixi("add", specs);
  Strings arguments;
  if (like) add_channel(arguments, *like);
  extend(arguments, specs);
  return run("install", arguments);
}

std::string Conda::update(const std::vector<tree::CondaPackage>& packages) const {
  Strings arguments;
  for (const tree::CondaPackage& package : packages) {
    if (!pixi_) add_channel(arguments, package);
  }
  for (const tree::CondaPackage& package : packages) arguments.push_back(package.name);
  return pixi_ ? pixi("update", arguments) : run("update", arguments);
}

std::string Conda::restore_dependencies(const tree::CondaPackage& package) const {
  if (depends_.empty()) {
    for (const tree::CondaPackage& installed : tree::conda_packages(prefix_, root_))
      depends_[installed.name] = installed.depends;
  }
  Strings absent;
  Strings reached{package.name};
  for (std::size_t i = 0; i < reached.size(); ++i) {
    for (const std::string& spec : depends_[reached[i]]) {
      const std::string name = spec.substr(0, spec.find_first_of(" <>=!~["));
      if (depends_.contains(name)) {
        add_once(reached, name);
      } else if (!name.starts_with("__") && name != "pip") {  // conda adds pip to Python's dependencies, optionally
        add_once(absent, spec);
      }
    }
  }
  return absent.empty() || pixi_ ? reinstall(package) : install(absent, package);
}

std::string Conda::reinstall(const tree::CondaPackage& package) const {
  const tree::CondaCache cache = tree::cache_state_of(package, root_);
  // Otherwise the tool would link the corrupt file again.
  const std::string clear_cache =
      cache == tree::CondaCache::corrupt ? fmt::format("rm -rf {} && ", shell_word(package.cache_directory)) : "";
  if (pixi_) return clear_cache + reinstall_with_pixi(package.name);
  Strings exact{package.name, package.version, package.build};
  std::erase(exact, "");
  // If the package is not in its cache, mamba's `--force-reinstall` removes it and then fails.
  if (program_ != "conda" && cache != tree::CondaCache::intact) {
    return fmt::format("{}{} && {}", clear_cache, run("remove", {"--force", "--no-prune-deps", package.name}),
                       install({join(exact, "=")}, package));
  }
  return clear_cache + install({"--force-reinstall", join(exact, "=")}, package);
}

}  // namespace wheelfix::doctor
