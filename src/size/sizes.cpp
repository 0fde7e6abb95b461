#include "wheelfix/size/sizes.hpp"

#include "wheelfix/elf/strip.hpp"
#include "wheelfix/elf/stub.hpp"
#include "wheelfix/gpu/rewriting.hpp"
#include "wheelfix/resolve/installation.hpp"
#include "wheelfix/tree/read_disk.hpp"
#include "wheelfix/zip/member.hpp"

namespace wheelfix::size {
namespace {

Size size_of(const tree::File& file, Range range) {
  const zip::MemberPtr member = zip::source_member(file.content());
  return {range.size, member ? member->packed_size_of(range) : range.size};
}

Size pruned_by(const gpu::Arch& gpu, const tree::File& file, const gpu::DeviceCode& code) {
  Size saved;
  if (!code.supports(gpu)) return saved;
  const gpu::ArchList wanted{{gpu}};
  for (const gpu::Container& container : code.containers) {
    const std::vector<bool> kept = gpu::images_to_keep(container, wanted);
    for (std::size_t i = 0; i < kept.size() && container.prunable; ++i) {
      if (kept[i]) continue;
      // Removed HIP images are overwritten with zeros, so the installed size does not change.
      const Size size = size_of(file, container.images[i].range);
      saved += {container.hip ? 0 : size.installed, size.packed};
    }
  }
  return saved;
}

/// Estimates what `--recompress` saves, from ratios seen in published libraries. Compressing a sample would take
/// seconds.
Size recompressed(const tree::File& file, const gpu::DeviceCode& code) {
  constexpr std::uint64_t kPercentOfDeflated = 60;
  constexpr std::uint64_t kPercentOfLz4 = 42;
  constexpr std::uint64_t kPercentOfPlain = 12;
  Size saved;
  for (const gpu::Container& container : code.containers) {
    for (const gpu::DeviceImage& image : container.images) {
      if (!gpu::can_recompress(container, image)) continue;
      const Size before = size_of(file, image.range);
      const std::uint64_t percent = image.codec == gpu::Codec::lz4 ? kPercentOfLz4 : kPercentOfPlain;
      const std::uint64_t after =
          (before.packed < before.installed ? before.packed * kPercentOfDeflated : before.installed * percent) / 100;
      saved += {before.installed - after, before.packed - after};
    }
  }
  return saved;
}

/// Returns the GPU architectures that have compiled code (cubins or AMD code objects), as opposed to only PTX.
std::set<gpu::Arch> gpus_of(const std::vector<resolve::DeviceFile>& devices) {
  std::set<gpu::Arch> gpus;
  for (const resolve::DeviceFile& file : devices) {
    for (const gpu::Arch& arch : file.code.archs()) {
      if (arch.code == gpu::Code::cubin) gpus.insert({arch.code, arch.number});
      if (arch.code == gpu::Code::amd && arch.suffix.starts_with("gfx") && !has(arch.suffix, "generic"))
        gpus.insert(arch);
    }
  }
  return gpus;
}

/// Returns the size of the libraries that other wheels could provide, by catalogue group.
Sizes linkable_sizes(const tree::Tree& tree, const gpu::Catalogue& catalogue) {
  Sizes groups;
  for (const tree::FilePtr& file : tree.elf_files()) {
    const auto providers = catalogue.providers(gpu::unhashed(base_name(file->name())));
    const auto is_this_package = [&](const gpu::Provider* provider) { return provider->name == tree.package().name(); };
    if (!providers.empty() && !providers[0]->group.empty() && std::ranges::none_of(providers, is_this_package))
      groups[providers[0]->group] += size::size_of(*file);
  }
  return groups;
}

}  // namespace

Size& Size::operator+=(Size more) {
  installed += more.installed;
  packed += more.packed;
  return *this;
}

Size size_of(const tree::File& file) { return {file.size(), file.listing().packed_size}; }

Sizes sizes_by_arch(const tree::Tree& tree, const std::vector<resolve::DeviceFile>& devices) {
  Sizes sizes;
  for (const resolve::DeviceFile& device : devices) {
    const tree::FilePtr file = tree.find(device.name);
    for (const gpu::Container& container : device.code.containers) {
      for (const gpu::DeviceImage& image : container.images) sizes[image.arch.name()] += size_of(*file, image.range);
    }
  }
  return sizes;
}

Sizes strippable_sizes(const tree::Tree& tree, Workers& workers) {
  const std::vector<tree::FilePtr> files = tree.elf_files();
  std::vector<Size> each(files.size());
  workers.for_each(files.size(), [&](std::size_t i) {
    const tree::File& file = *files[i];
    for (const Range range : elf::strippable_ranges(file.content(), *file.elf_info())) each[i] += size_of(file, range);
  });
  Sizes sizes;
  for (std::size_t i = 0; i < files.size(); ++i) {
    if (each[i].installed != 0) sizes[files[i]->name()] = each[i];
  }
  return sizes;
}

Sizes sizes_by_distribution(const tree::Tree& tree) {
  std::unordered_map<std::string_view, std::string> owners;
  for (const tree::DistInfo& info : tree.dist_infos()) {
    const std::string name = info.package.name();
    for (const std::string& file : info.files) owners.emplace(file, name);
  }
  Sizes sizes;
  if (owners.empty()) return sizes;
  for (const tree::FilePtr& file : tree.files()) {
    const auto owner = owners.find(file->name());
    sizes[owner == owners.end() ? "(no distribution)" : owner->second] += size_of(*file);
  }
  return sizes;
}

tree::Tree without_duplicate_hard_links(const tree::Tree& tree, const Sysroot& root) {
  std::set<std::pair<dev_t, ino_t>> seen;
  Strings repeated;
  for (const tree::FilePtr& file : tree.files()) {
    struct stat status{};
    const bool exists = stat(root.on_disk(tree.location_of(file->name())).c_str(), &status) == 0;
    if (exists && !seen.emplace(status.st_dev, status.st_ino).second) repeated.push_back(file->name());
  }
  return tree.with({}, repeated);
}

Strings optional_libraries_of(const tree::Tree& tree) {
  std::set<std::string> names;
  for (const tree::FilePtr& file : tree.elf_files())
    names.insert(file->elf_info()->auxiliaries.begin(), file->elf_info()->auxiliaries.end());
  return {names.begin(), names.end()};
}

Strings stubs_in(const tree::Tree& tree) {
  Strings names;
  for (const tree::FilePtr& file : tree.elf_files()) {
    if (elf::is_stub(*file->elf_info())) names.push_back(file->name());
  }
  return names;
}

std::vector<Duplicate> find_duplicates(const tree::Tree& tree) {
  std::map<std::string, std::vector<tree::FilePtr>> by_name;
  for (const tree::FilePtr& file : tree.elf_files()) {
    const std::string name = gpu::unhashed(file->elf_info()->linkage.soname.value_or(base_name(file->name())));
    if (!name.starts_with("lib")) continue;
    // Compare only the major version: a repair tool's SONAME has the full version, and the original does not.
    const LibraryName parts(name);
    by_name[parts.stem + " " + parts.major()].push_back(file);
  }
  std::vector<Duplicate> duplicates;
  for (auto& [name, files] : by_name) {
    if (files.size() < 2) continue;
    std::ranges::stable_sort(files, std::greater{}, &tree::File::size);
    Duplicate duplicate{{files[0]->name()}, 0, files[0]->size() == files.back()->size()};
    const Bytes hash = duplicate.identical ? hash_of(files[0]->content()) : Bytes{};
    for (const tree::FilePtr& file : std::span(files).subspan(1)) {
      duplicate.files.push_back(file->name());
      duplicate.wasted += file->size();
      duplicate.identical = duplicate.identical && hash_of(file->content()) == hash;
    }
    duplicates.push_back(std::move(duplicate));
  }
  std::ranges::stable_sort(duplicates, std::greater{}, &Duplicate::wasted);
  return duplicates;
}

std::vector<Saving> estimate_savings(const tree::Tree& tree, const std::vector<resolve::DeviceFile>& devices,
                                     const gpu::Catalogue& catalogue, Workers& workers) {
  std::vector<Saving> savings;
  const resolve::Installation installation(tree);
  const auto add = [&](const std::string& file, Size size) {
    const bool is_vendor_library = resolve::is_vendor_file(file, installation, catalogue);
    (is_vendor_library ? savings.back().vendor : savings.back().own) += size;
  };
  if (tree.is_wheel()) {
    for (const auto& [group, size] : linkable_sizes(tree, catalogue))
      savings.push_back({"bundle --link " + group, size});
  }
  savings.push_back({"--strip"});
  for (const auto& [file, size] : strippable_sizes(tree, workers)) add(file, size);

  std::vector<resolve::DeviceFile> editable = devices;
  std::erase_if(editable, [&](const resolve::DeviceFile& device) { return !tree.find(device.name)->elf_info(); });
  savings.push_back({"--recompress"});
  for (const resolve::DeviceFile& device : editable)
    add(device.name, recompressed(*tree.find(device.name), device.code));
  for (const gpu::Arch& gpu : gpus_of(editable)) {
    savings.push_back({"--keep-arch " + gpu.name()});
    for (const resolve::DeviceFile& device : editable)
      add(device.name, pruned_by(gpu, *tree.find(device.name), device.code));
  }

  std::uint64_t total = 0;
  for (const tree::FilePtr& file : tree.files()) total += file->listing().packed_size;
  std::erase_if(savings, [&](const Saving& saving) { return saving.own.packed + saving.vendor.packed <= total / 100; });
  return savings;
}

std::string describe(const Saving& saving) {
  std::string with_vendor = format_size(saving.own.packed + saving.vendor.packed) + " with `--modify-vendor`";
  if (saving.own.packed == 0) return with_vendor;
  return format_size(saving.own.packed) + (saving.vendor.packed == 0 ? "" : ", or " + with_vendor);
}

std::vector<UnusedToolkit> find_unused_toolkits(const resolve::Graph& graph, const System& system,
                                                const gpu::Catalogue& catalogue) {
  const Sysroot& root = system.root;
  const auto is_cuda_library = [&](const std::string& name) { return !catalogue.cuda_majors(name).empty(); };
  bool has_own = false;
  std::set<std::string> used;
  graph.for_each_dependency([&](const resolve::Load& load, const resolve::Edge& edge) {
    if (!edge.has_target() || !is_cuda_library(edge.name())) return;
    const resolve::Library& library = load.library(edge.to);
    has_own = has_own || library.is_own();
    used.insert(directory_of(root.real_path(library.location)));
  });
  if (!has_own) return {};
  Strings copies = root.glob("/usr/local", "cuda*/lib64/lib*.so.*");
  for (const std::string& name : system.library_names()) {
    if (is_cuda_library(name)) extend(copies, system.copies_of(name));
  }
  std::set<std::string> files;
  for (const std::string& path : copies) {
    if (catalogue.vendor(path) != nullptr) files.insert(root.real_path(path));
  }
  std::map<std::string, std::uint64_t> sizes;
  for (const std::string& path : files) {
    const tree::FilePtr file = tree::file_on_disk(root.on_disk(path), path);
    if (file && !used.contains(directory_of(path))) sizes[directory_of(path)] += file->size();
  }
  std::vector<UnusedToolkit> toolkits;
  for (const auto& [directory, size] : sizes) toolkits.push_back({directory, size});
  return toolkits;
}

}  // namespace wheelfix::size
