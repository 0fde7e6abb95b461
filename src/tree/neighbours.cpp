#include "wheelfix/tree/neighbours.hpp"

#include <map>

#include "wheelfix/policy/policy.hpp"
#include "wheelfix/tree/interpreter.hpp"
#include "wheelfix/tree/read_wheel.hpp"
#include "wheelfix/tree/site_packages.hpp"

namespace wheelfix::tree {
namespace {

bool platforms_meet(const std::string& one, const std::string& other) {
  if (one == "any" || other == "any") return true;
  const std::optional<policy::Tag> first = policy::Tag::parse(one);
  const std::optional<policy::Tag> second = policy::Tag::parse(other);
  return first && second && first->arch == second->arch &&
         (!first->libc || !second->libc || first->libc == second->libc);
}

bool abis_meet(const std::string& one, const std::string& other) {
  return one == other || !one.starts_with("cp") || !other.starts_with("cp");
}

bool any_meet(const Strings& ones, const Strings& others, bool (*meet)(const std::string&, const std::string&)) {
  return std::ranges::any_of(ones, [&](const std::string& one) {
    return std::ranges::any_of(others, [&](const std::string& other) { return meet(one, other); });
  });
}

bool is_admitted(const wheel::Package& candidate, const wheel::Package& package) {
  const std::optional<wheel::Version> version = wheel::Version::parse(candidate.metadata.get("Version"));
  return std::ranges::any_of(package.metadata.all("Requires-Dist"), [&](const std::string& text) {
    const std::optional<wheel::Requirement> it = wheel::Requirement::parse(text);
    return it && version && it->name == candidate.name() && wheel::admits(it->versions, *version);
  });
}

/// The distributions that the Python of an environment would import, whatever this shell's variables say.
std::vector<Tree> open_installed(const std::string& environment) {
  const Machine machine;
  std::vector<Tree> trees;
  if (!has_installed_packages(real_path(environment), machine.root)) return trees;
  std::set<std::string> names;
  for (const PathDirectory& directory : find_interpreter(environment, machine).path) {
    const Site site(directory.path, machine.root);
    for (const InstalledDist& distribution : site.distributions()) {
      if (names.insert(distribution.package().name()).second) trees.push_back(distribution.open());
    }
  }
  return trees;
}

}  // namespace

Neighbours::Neighbours(const Strings& paths) {
  for (const std::string& path : paths) {
    if (!is_directory(path)) {
      named_.push_back(open_wheel(path));
      continue;
    }
    const std::size_t before = offered_.size();
    for (const std::string& name : list_directory(path)) {
      if (name.ends_with(".whl")) offered_.push_back(open_wheel(join_path(path, name)));
    }
    extend(offered_, open_installed(path));
    if (offered_.size() == before) throw misused("`--with {}` holds neither wheels nor installed distributions", path);
  }
}

std::vector<Tree> Neighbours::beside(const wheel::Package& package) const {
  std::map<std::string, Tree> chosen;
  const wheel::FileName tags = package.claimed_name();
  for (const Tree& tree : offered_) {
    if (tree.is_wheel()) {
      const wheel::FileName theirs = tree.package().claimed_name();
      if (!any_meet(tags.platforms, theirs.platforms, platforms_meet) || !any_meet(tags.abis, theirs.abis, abis_meet))
        continue;
    }
    const auto [entry, fresh] = chosen.emplace(tree.package().name(), tree);
    if (!fresh && is_admitted(tree.package(), package)) entry->second = tree;
  }
  chosen.erase(package.name());
  std::vector<Tree> trees = named_;
  for (const Tree& tree : named_) chosen.erase(tree.package().name());
  for (const auto& [name, tree] : chosen) trees.push_back(tree);
  return trees;
}

}  // namespace wheelfix::tree
