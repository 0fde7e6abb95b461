#include "wheelfix/resolve/distribution.hpp"

#include <unordered_set>
#include "wheelfix/tree/site_packages.hpp"
#include "wheelfix/wheel/layout.hpp"

namespace wheelfix::resolve {

std::string Distribution::path_of(const std::string& file) const {
  const std::string location = tree.location_of(file);
  // With no dist-info, a site-packages directory can be recognised only by its name.
  if (const std::string named = package == nullptr ? tree::site_in_path(location) : ""; !named.empty())
    return location.substr(named.size() + 1);
  return location.starts_with(site + "/") ? location.substr(site.size() + 1) : relative_path(site, location);
}

std::vector<Distribution> distributions_in(const tree::Tree& tree, bool is_checked) {
  std::vector<Distribution> distributions;
  std::unordered_set<const tree::File*> listed;
  if (tree.is_on_disk()) {
    for (const tree::DistInfo& info : tree.dist_infos()) {
      const std::string site = info.site.empty() ? tree.root() : join_path(tree.root(), info.site);
      Distribution& distribution =
          distributions.emplace_back(Distribution{info.package.name(), &info.package, tree, site, is_checked});
      distribution.info = &info;
      for (const std::string& name : info.files) {
        const tree::FilePtr file = tree.find(name);
        if (file) distribution.files.push_back(file);
        if (!file) distribution.missing_files.push_back(name);
        listed.insert(file.get());
      }
    }
  }
  Distribution rest{"", nullptr, tree, tree.is_on_disk() ? tree.root() : std::string(wheel::kSitePackages), is_checked};
  if (!tree.is_on_disk() && !tree.dist_infos().empty()) {
    rest.name = tree.package().name();
    rest.package = &tree.package();
  }
  for (const tree::FilePtr& file : tree.files()) {
    if (!file->is_directory() && !listed.contains(file.get())) rest.files.push_back(file);
  }
  if (rest.package != nullptr || !rest.files.empty()) distributions.push_back(std::move(rest));
  return distributions;
}

}  // namespace wheelfix::resolve
