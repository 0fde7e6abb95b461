#include "wheelfix/record/interpret.hpp"

#include <unistd.h>

#include "wheelfix/elf/info.hpp"
#include "wheelfix/elf/stub.hpp"
#include "wheelfix/io/error.hpp"
#include "wheelfix/io/trace.hpp"
#include "wheelfix/policy/exports.hpp"
#include "wheelfix/tree/read_disk.hpp"
#include "wheelfix/tree/site_packages.hpp"

namespace wheelfix::record {
namespace {

struct LoadedFile {
  const LoadedLibrary* loaded;
  tree::FilePtr file;  ///< named by its real path, or by the path of an installer's symlink
};

/// Returns the library's file, or null if it was deleted or was opened by a path that is valid only in its process.
tree::FilePtr file_of(const LoadedLibrary& library) {
  if (matches_any({"/proc/*", "/dev/fd/*"}, library.path)) return nullptr;
  const std::string path = tree::file_to_replace(library.path);
  const tree::FilePtr file = tree::file_on_disk(path, path);
  return file && file->elf_info() ? file : nullptr;
}

/// Returns true for an untyped function. The audit module cannot give it a thunk, because the symbol could be data.
bool is_unwatched(const elf::Export& symbol) {
  return symbol.is_function && !symbol.has_type && !matches_any({"_init", "_fini", "etext", "_*etext"}, symbol.name);
}

/// Returns true for a C++ or runtime function that other libraries define too. A call binds to whichever library was
/// loaded first, and any other would work as well.
bool is_shared(const elf::Export& symbol, const LoadedFile& owner, const std::vector<LoadedFile>& all) {
  const bool is_cxx = elf::is_cxx_symbol(symbol.name);
  const bool is_in_runtime = !policy::platform_library_with(symbol.name).empty();
  if (!symbol.is_function || (!is_cxx && !is_in_runtime)) return false;
  // Each user of a template in `std` has its own copy.
  return (is_cxx && is_in_runtime) || std::ranges::any_of(all, [&](const LoadedFile& seen) {
           return seen.file->name() != owner.file->name() &&
                  seen.file->elf_info()->exports.provides(symbol.name, symbol.version);
         });
}

LibraryUse use_of(const LoadedFile& library, const std::vector<LoadedFile>& all) {
  constexpr std::size_t kMaxSharedCalls = 200;
  const Bytes& marks = library.loaded->marks;
  const Content& content = library.file->content();
  if (elf::is_stub(*library.file->elf_info())) return {};
  LibraryUse use{elf::build_fingerprint(content), marks.empty()};
  if (use.is_called) return use;
  for (const elf::Export& symbol : elf::list_exports(content).exports) {
    if (symbol.index < marks.size() && marks[symbol.index] == 0 && !is_unwatched(symbol)) continue;
    if (use.shared_calls.size() == kMaxSharedCalls || !is_shared(symbol, library, all)) {
      trace("`{}` counts as called, because of its symbol `{}`", library.file->name(), symbol.name);
      return {use.build, true};
    }
    use.shared_calls.insert(symbol.name);
  }
  return use;
}

/// Adds the distributions that have libraries. `loaded` lists the libraries that the run loaded from each
/// site-packages. If several contain a distribution, Python uses the first, and so the run's libraries come from that
/// one.
void add_distributions(const std::map<const tree::Site*, std::set<std::string>>& loaded, Profile& profile) {
  std::map<std::string, std::string> unused;
  for (const auto& entry : loaded) {
    const tree::Site* site = entry.first;
    const auto is_loaded = [&](const std::string& name) { return entry.second.contains(name); };
    for (const tree::InstalledDist& distribution : site->distributions()) {
      const tree::DistInfo info = distribution.describe(site->path());
      const std::string version = info.package.metadata.get("Version");
      if (std::ranges::any_of(info.files, is_loaded)) {
        profile.add({{{info.package.name(), version}}});
      } else if (std::ranges::any_of(info.files, is_library_name)) {
        // The run does not show which version would be imported, so the profile covers neither.
        const auto [known, inserted] = unused.emplace(info.package.name(), version);
        if (known->second != version) known->second.clear();
      }
    }
  }
  std::erase_if(unused, [](const auto& entry) { return entry.second.empty(); });
  profile.distributions.merge(unused);
}

/// Returns true for a driver, a platform library or an extension module. Outside site-packages these say nothing about
/// the environment, and differ between systems.
bool is_system_file(const tree::File& file, const gpu::Catalogue& catalogue) {
  const std::string name = file.elf_info()->linkage.soname.value_or(base_name(file.name()));
  return catalogue.is_driver(name) || policy::has_known_exports(name, policy::Libc::glibc) ||
         !file.elf_info()->modules.empty();
}

/// Returns the driver that the run searched for, or "" if there was none or the run could use a GPU of any vendor.
std::string find_missing_driver(const Observation& run) {
  const auto exists = [](const char* device) { return access(device, F_OK) == 0; };
  std::string missing = run.searched_for_level_zero ? "libze_loader.so.1" : "";
  for (const LoadedLibrary& library : run.libraries) {
    const std::string name = library.soname.empty() ? base_name(library.path) : library.soname;
    if (name.starts_with("libhsa-runtime64")) missing = "/dev/kfd";
    if (name.starts_with("libhsa-runtime64") && (exists("/dev/kfd") || exists("/dev/dxg"))) return "";
    if (name.starts_with("libze_intel_gpu")) return "";
    if (!name.starts_with("libcuda.so")) continue;
    // An image may have the toolkit's stub, or a real driver such as `libcuda.so.580.65.06` and no device for it.
    const std::string path = real_path(library.path);
    const bool needs_device = matches("libcuda.so.[1-9][0-9][0-9].*", base_name(path));
    if (!has(path, "/stubs/") && (!needs_device || exists("/dev/nvidiactl") || exists("/dev/dxg"))) return "";
  }
  return run.searched_for_cuda ? "libcuda.so.1" : missing;
}

}  // namespace

Profile profile_of(const Observation& run, const gpu::Catalogue& catalogue) {
  Profile profile{.missing_driver = find_missing_driver(run)};
  std::vector<LoadedFile> seen;
  for (const LoadedLibrary& library : run.libraries) {
    if (const tree::FilePtr file = file_of(library)) {
      seen.push_back({&library, file});
    } else if (library.marks.empty() || contains(library.marks, 1)) {
      // It may have been a temporary copy of an installed library. Only those in the catalogue can get a stub.
      for (const std::string& name : {library.soname, base_name(library.path)}) {
        if (catalogue.vendor(name) != nullptr) profile.add(external_name(name), {.build = "", .is_called = true});
      }
    }
  }
  tree::SitePackages sites;
  std::map<const tree::Site*, std::set<std::string>> loaded;
  for (const LoadedFile& library : seen) {
    const std::string& path = library.file->name();
    const std::vector<const tree::Site*> above = sites.above(path);
    if (above.empty() && is_system_file(*library.file, catalogue)) continue;
    const std::string name = above.empty() ? external_name(path) : path.substr(above.front()->path().size() + 1);
    if (!above.empty()) loaded[above.front()].insert(name);
    profile.add(name, with_context(path, [&] { return use_of(library, seen); }));
  }
  add_distributions(loaded, profile);
  return profile;
}

}  // namespace wheelfix::record
