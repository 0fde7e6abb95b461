#include "wheelfix/record/interpret.hpp"

#include "wheelfix/elf/facts.hpp"
#include "wheelfix/elf/stub.hpp"
#include "wheelfix/io/error.hpp"
#include "wheelfix/io/trace.hpp"
#include "wheelfix/policy/exports.hpp"
#include "wheelfix/tree/installers.hpp"
#include "wheelfix/tree/read_directory.hpp"
#include "wheelfix/tree/read_disk.hpp"

namespace wheelfix::record {
namespace {

struct Seen {
  const LoadedLibrary* loaded;
  tree::FilePtr file;  ///< under its real path, or that of an installer's link
};

std::vector<Seen> read_files(const std::vector<LoadedLibrary>& libraries) {
  std::vector<Seen> seen;
  for (const LoadedLibrary& it : libraries) {
    const std::string path = tree::file_to_replace(it.path);
    // What a run compiles for itself may be gone by now.
    if (const tree::FilePtr file = tree::file_on_disk(path, path); file && file->facts()) seen.push_back({&it, file});
  }
  return seen;
}

/// A call to C++ or its runtime goes to whichever library was loaded first, and any other would do as well.
bool is_shared(const elf::Export& symbol, const Seen& owner, const std::vector<Seen>& all) {
  const bool is_cxx = elf::is_cxx_symbol(symbol.name);
  const bool is_runtimes = !policy::platform_library_with(symbol.name).empty();
  if (!symbol.is_function || (!is_cxx && !is_runtimes)) return false;
  // Each user of a template in `std` has its own copy.
  return (is_cxx && is_runtimes) || std::ranges::any_of(all, [&](const Seen& it) {
           return it.file->name() != owner.file->name() &&
                  it.file->facts()->exports.provides(symbol.name, symbol.version);
         });
}

LibraryUse use_of(const Seen& library, const std::vector<Seen>& all) {
  constexpr std::size_t kMostShared = 200;
  const Bytes& marks = library.loaded->marks;
  const Content& content = library.file->content();
  if (elf::is_stub(*library.file->facts())) return {};
  LibraryUse use{elf::build_mark(content), marks.empty()};
  if (!contains(marks, 1)) return use;
  for (const elf::Export& symbol : elf::list_exports(content).exports) {
    if (symbol.index < marks.size() && marks[symbol.index] == 0) continue;
    if (use.shared_calls.size() == kMostShared || !is_shared(symbol, library, all)) {
      trace("`{}` was called, as by `{}`", library.file->name(), symbol.name);
      return {use.build, true};
    }
    use.shared_calls.insert(symbol.name);
  }
  return use;
}

/// Knows the site that each file lies in, and adds the distributions of those to a profile.
class Sites {
 public:
  explicit Sites(Profile& profile) : profile_(profile) {}

  /// "" if it lies in none.
  const std::string& site_of(const std::string& path) {
    const auto [entry, fresh] = by_directory_.try_emplace(directory_of(path));
    if (!fresh) return entry->second;
    const Strings dist_infos = tree::dist_infos_above(path);
    if (dist_infos.empty()) return entry->second;
    entry->second = directory_of(dist_infos.front());
    for (const std::string& it : dist_infos) {
      if (directory_of(it) == entry->second && read_.insert(it).second) add_distribution(it);
    }
    return entry->second;
  }

 private:
  void add_distribution(const std::string& path) {
    const tree::DistInfo info = tree::read_dist_info(path, directory_of(path), Root());
    if (std::ranges::any_of(info.files, is_library_name))
      profile_.add({{{info.package.name(), info.package.metadata.get("Version")}}});
  }

  Profile& profile_;
  std::map<std::string, std::string> by_directory_;
  std::set<std::string> read_;
};

/// These say nothing of an environment, and would differ between any two machines.
bool is_machines_own(const tree::File& file, const gpu::Catalogue& catalogue) {
  const std::string name = file.facts()->linkage.soname.value_or(base_name(file.name()));
  return catalogue.is_driver(name) || policy::has_known_exports(name, policy::Libc::glibc) ||
         !file.facts()->modules.empty();
}

}  // namespace

Profile profile_of(const std::vector<LoadedLibrary>& libraries, const gpu::Catalogue& catalogue) {
  const std::vector<Seen> seen = read_files(libraries);
  Profile profile;
  Sites sites(profile);
  for (const Seen& it : seen) {
    const std::string& path = it.file->name();
    const std::string& site = sites.site_of(path);
    if (site.empty() && is_machines_own(*it.file, catalogue)) continue;
    profile.add(site.empty() ? outside_name(path) : path.substr(site.size() + 1),
                within(path, [&] { return use_of(it, seen); }));
  }
  return profile;
}

}  // namespace wheelfix::record
