#include "wheelfix/release/losses.hpp"

#include "wheelfix/check/coverage.hpp"
#include "wheelfix/elf/exports.hpp"
#include "wheelfix/elf/stub.hpp"
#include "wheelfix/python/names.hpp"
#include "wheelfix/size/comparison.hpp"
#include "wheelfix/wheel/layout.hpp"

namespace wheelfix::release {
namespace {

/// Returns true for symbols that are not part of a library's interface: those that linkers and compilers define, and
/// Python entry points, which are compared as modules. nvcc also exports the contents of anonymous namespaces, under
/// names that change with each build.
bool is_toolchain_symbol(const std::string& symbol) {
  static const Strings kGlobs{"_init",    "_fini",      "_end",          "_edata",           "__bss_*",
                              "__end__",  "_bss_end__", "PyInit_*",      "PyModExport_*",    "__pyx_*",
                              "__hip_*",  "__cuda*",    "__fatbinwrap*", "__nv_*",           "__start_*",
                              "__stop_*", "_etext",     "*_GLOBAL__N_*", "*__device_stub__*"};
  return matches_any(kGlobs, symbol);
}

/// Returns true if other code may be expected to import the module. mypyc's shared library does not count, because its
/// name is a hash.
bool is_public(const std::string& module, bool is_compiled) {
  return is_compiled ? !module.ends_with("__mypyc") : !has("." + module, "._");
}

/// Returns true if the library has the symbols of a real one, but none of its code.
bool has_no_code(const tree::File& library) {
  return elf::is_stub(*library.elf_info()) || elf::is_shim(*library.elf_info()) ||
         with_context(library.name(), [&] { return elf::is_link_time_stub(library.content()); });
}

std::string unversioned_name(const tree::File& library) { return LibraryName(size::stable_name(library.name())).stem; }

/// Maps each symbol of the libraries' interfaces to a library that exports it.
std::map<std::string, std::string> exports_of(const std::vector<tree::FilePtr>& exporters, Workers& workers) {
  std::map<std::string, std::string> symbols;
  std::vector<Strings> names(exporters.size());
  workers.for_each(exporters.size(), [&](std::size_t i) {
    elf::ExportTable table =
        with_context(exporters[i]->name(), [&] { return elf::list_exports(exporters[i]->content()); });
    for (elf::Export& symbol : table.exports) {
      if (symbol.is_interface) names[i].push_back(std::move(symbol.name));
    }
  });
  for (std::size_t i = 0; i < names.size(); ++i) {
    for (const std::string& name : names[i]) {
      if (!is_toolchain_symbol(name)) symbols.emplace(name, exporters[i]->name());
    }
  }
  return symbols;
}

void add_lost_gpus(const WheelContents& before, const WheelContents& after, const WheelPair& pair, Losses& losses) {
  const auto is_lost = [&](const gpu::Arch& gpu) {
    if (!pair.gpus.empty() && (gpu.code != gpu::Code::cubin || !pair.gpus.contains(gpu.number))) return false;
    const check::GpuSupport now = check::gpu_support_of(after.devices, gpu);
    return check::gpu_support_of(before.devices, gpu) == check::GpuSupport::supported &&
           now != check::GpuSupport::supported && now != check::GpuSupport::unchecked;
  };
  // Code also runs on GPUs that it was not built for, as `sm_80` runs on `sm_89`, so test every known GPU.
  std::set<gpu::Arch> gpus;
  for (const unsigned number : gpu::known_gpus()) gpus.insert({gpu::Code::cubin, number});
  for (const gpu::Arch& arch : before.archs) {
    if (arch.code == gpu::Code::amd) gpus.insert(arch);
    if (arch.code == gpu::Code::cubin || arch.code == gpu::Code::ptx) gpus.insert({gpu::Code::cubin, arch.number});
  }
  for (const gpu::Arch& gpu : gpus) {
    if (is_lost(gpu)) losses.push_back({"gpu", gpu.name(), "", before.wheel});
  }
  const gpu::Arch future_gpu{gpu::Code::cubin, 999};
  if (is_lost(future_gpu)) losses.push_back({"gpu", "future", "no PTX remains for future GPUs", before.wheel});
}

}  // namespace

const Strings& loss_kinds() {
  static const Strings kKinds{"distribution", "platform", "python", "libc", "gpu", "driver", "module", "symbol"};
  return kKinds;
}

WheelContents::WheelContents(const tree::Tree& tree, const std::vector<resolve::DeviceFile>& device_files,
                             const gpu::Catalogue& catalogue, Workers& workers)
    : wheel(base_name(tree.path())),
      oldest_driver(resolve::oldest_driver(resolve::driver_needs(tree.files(), device_files, {}, catalogue)).version) {
  // Vendor libraries count only if the wheel has no device code of its own.
  std::vector<resolve::DeviceFile> own = device_files;
  std::erase_if(own, [&](const resolve::DeviceFile& file) { return catalogue.vendor(file.name) != nullptr; });
  devices = check::merge_standalone_files(own.empty() ? device_files : own);
  for (const resolve::DeviceFile& file : devices) archs.merge(file.code.archs());

  const bool is_vendors = catalogue.is_vendors("", tree.package().name());
  std::vector<tree::FilePtr> exporters;
  for (const tree::FilePtr& file : tree.files()) {
    const std::string path = wheel::shown(tree.location_of(file->name()));
    const elf::ElfInfoPtr& elf_info = file->elf_info();
    const bool is_library = elf_info && elf_info->dynamic && !elf_info->program;
    if (is_library && has_no_code(*file)) {
      stubs.insert(unversioned_name(*file));
      continue;
    }
    if (is_library) libraries.push_back(elf_info);
    if (python::is_test(path)) continue;
    if (!is_vendors && size::is_bundled(*file, catalogue)) {
      bundled.insert(unversioned_name(*file));
      continue;
    }
    if (is_library) exporters.push_back(file);
    const std::string module = python::module_name_of(path);
    if (module.empty() || (elf_info && elf_info->modules.empty() && !python::is_named_as_extension(path))) continue;
    modules.insert(module);
    if (is_public(module, elf_info != nullptr)) public_modules.insert(module);
  }
  symbols = exports_of(exporters, workers);
}

Losses find_losses(const WheelContents& before, const WheelContents& after, const WheelPair& pair) {
  Losses losses;
  add_lost_gpus(before, after, pair, losses);
  if (!pair.has_fallback && !before.oldest_driver.empty() &&
      gpu::is_older_driver(before.oldest_driver, after.oldest_driver))
    losses.push_back({"driver", before.oldest_driver, "now requires " + after.oldest_driver, before.wheel});
  for (const std::string& module : before.public_modules) {
    // A package that has lost its `__init__.py` is still importable as a namespace package.
    const auto below = after.modules.lower_bound(module + ".");
    const bool is_package = below != after.modules.end() && below->starts_with(module + ".");
    if (!after.modules.contains(module) && !is_package) losses.push_back({"module", module, "", before.wheel});
  }
  for (const auto& exported : before.symbols) {
    const std::string& symbol = exported.first;
    // The symbol may have moved to another library, or become weak.
    const auto exports_symbol = [&](const elf::ElfInfoPtr& info) { return info->exports.provides(symbol); };
    if (!after.symbols.contains(symbol) && std::ranges::none_of(after.libraries, exports_symbol))
      losses.push_back({"symbol", symbol, "was exported by " + size::stable_name(exported.second), before.wheel});
  }
  for (const std::string& library : after.stubs) {
    if (before.bundled.contains(library) && !after.bundled.contains(library))
      losses.push_back({"symbol", library, "the bundled library is now a stub", before.wheel});
  }
  return losses;
}

}  // namespace wheelfix::release
