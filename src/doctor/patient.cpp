#include "wheelfix/doctor/patient.hpp"

namespace wheelfix::doctor {

Patient::Patient(const tree::Tree& tree, const gpu::Catalogue& known) : installation(tree), catalogue(known) {
  for (const tree::Distribution& it : installation.tree().distributions()) {
    const std::string name = it.package.name();
    distributions.emplace(name, &it);
    for (const std::string& file : it.files) {
      if (!tree.find(file) && !is_directory(tree.location_of(file))) add_once(gone[file], name);
      if (has(base_name(file), ".so")) add_once(shared[file], name);
    }
  }
  std::erase_if(shared, [](const auto& it) { return it.second.size() < 2; });
}

std::string Patient::describe(const std::string& distribution) const {
  const wheel::Package* package = installation.package(distribution);
  return std::string(trim(distribution + " " + (package == nullptr ? "" : package->metadata.get("Version"))));
}

std::string Patient::reinstall(const std::string& distribution) const {
  const wheel::Package* package = installation.package(distribution);
  const std::string version = package == nullptr ? "" : package->metadata.get("Version");
  return "pip install --force-reinstall --no-deps " +
         shell_word(distribution + (version.empty() ? "" : "==" + version));
}

}  // namespace wheelfix::doctor
