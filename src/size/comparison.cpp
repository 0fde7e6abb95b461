#include "wheelfix/size/comparison.hpp"

namespace wheelfix::size {

// Repair tools put libraries in a `.libs` directory or add a hash to their names. Vendor libraries are known by name.
bool is_bundled(const tree::File& file, const gpu::Catalogue& catalogue) {
  const std::string name = base_name(file.name());
  return file.elf_info() &&
         (has(file.name(), ".libs/") || gpu::unhashed(name) != name || catalogue.vendor(name) != nullptr);
}

std::string stable_name(const std::string& path) {
  Strings parts = split(path, "/");
  for (std::string& part : parts) {
    part = gpu::without_any_hash(part);
    if (part.ends_with(".dist-info") || part.ends_with(".data") || part.ends_with(".whl"))
      part = part.substr(part.rfind('.'));
    const std::size_t suffix = std::min(part.find(".cpython-"), part.find(".abi3"));
    if (part.ends_with(".so") && suffix != std::string::npos) part = part.substr(0, suffix) + ".so";
  }
  return join(parts, "/");
}

WheelSummary::WheelSummary(const tree::PackedTree& wheel, const std::vector<resolve::DeviceFile>& devices,
                           const gpu::Catalogue& catalogue, Workers& workers)
    : path(wheel.tree.path()),
      total{wheel.tree.size(), wheel.packing.size},
      requirements(wheel.tree.package().metadata.all("Requires-Dist")),
      tags(wheel.tree.package().claimed_name().tags()) {
  for (const tree::FilePtr& file : wheel.tree.files()) {
    if (file->is_directory()) continue;
    members[stable_name(file->name())] += size_of(*file);
    if (is_bundled(*file, catalogue)) bundled[stable_name(base_name(file->name()))] += size_of(*file);
  }
  for (const auto& [name, size] : strippable_sizes(wheel.tree, workers)) debug[stable_name(name)] += size;
  archs = sizes_by_arch(wheel.tree, devices);
  oldest_driver = resolve::oldest_driver(resolve::driver_needs(wheel.tree.files(), devices, {}, catalogue)).version;
}

std::int64_t SizeChange::growth(std::uint64_t Size::* measure) const {
  return static_cast<std::int64_t>(after.value_or(Size{}).*measure - before.value_or(Size{}).*measure);
}

std::vector<SizeChange> compare(const Sizes& before, const Sizes& after) {
  std::map<std::string, SizeChange> by_name;
  for (const auto& [name, size] : before) by_name[name].before = size;
  for (const auto& [name, size] : after) by_name[name].after = size;
  std::vector<SizeChange> changes;
  for (auto& [name, change] : by_name) {
    change.name = name;
    if (!change.before || !change.after || change.growth() != 0 || change.growth(&Size::installed) != 0)
      changes.push_back(change);
  }
  std::ranges::stable_sort(changes, std::greater{}, [](const SizeChange& change) { return std::abs(change.growth()); });
  return changes;
}

Strings missing_from(const Strings& others, Strings items) {
  const std::set<std::string> known(others.begin(), others.end());
  std::erase_if(items, [&](const std::string& item) { return known.contains(item); });
  return items;
}

}  // namespace wheelfix::size
