#include "wheelfix/resolve/provider.hpp"

#include <filesystem>

#include "wheelfix/wheel/layout.hpp"

namespace wheelfix::resolve {
namespace {

class WheelProvider : public Provider {
 public:
  WheelProvider(const std::string& path, const gpu::Catalogue& catalogue, Workers& workers)
      : archive_(zip::read_archive(File::open(path))), catalogue_(catalogue), workers_(workers) {
    package = wheel::read_package(archive_);
    for (const zip::Entry& entry : archive_.entries) {
      if (entry.is_directory()) continue;
      const std::string location = wheel::installed_location(entry.name);
      files[location] = entry.name;
      entries_[location] = &entry;
    }
  }

  /// What a library needs shows only once all of it is inflated, so its likeliest needs start along with it.
  void prefetch(const std::string& location) override {
    for (const gpu::Distribution* supplier : catalogue_.suppliers(base_name(location))) {
      for (const std::string& need : *supplier->needs_of(base_name(location)))
        start(join_path(directory_of(location), need));
    }
    start(location);
  }

  LibraryPtr open(const std::string& location) override {
    prefetch(location);
    return within(package.path, [&] { return started_.at(location).get(); });
  }

 private:
  void start(const std::string& location) {
    if (started_.contains(location) || !entries_.contains(location)) return;
    auto read = [file = archive_.file, entry = *entries_[location], spacing = spacing_, location, name = package.name(),
                 &progress = workers_.progress()]() -> LibraryPtr {
      Member member = read_member(file, entry, spacing, Mentions::skip, progress);
      if (!member.damage.empty()) throw damaged("{}: {}", entry.name, member.damage);
      return std::make_shared<Library>(Library{Origin::sibling, location, std::move(member), name});
    };
    started_[location] = workers_.submit(std::move(read)).share();
  }

  zip::Archive archive_;
  std::uint64_t spacing_ = zip::checkpoint_spacing(archive_);
  const gpu::Catalogue& catalogue_;
  Workers& workers_;
  std::map<std::string, const zip::Entry*> entries_;
  std::map<std::string, std::shared_future<LibraryPtr>> started_;
};

class InstalledProvider : public Provider {
 public:
  explicit InstalledProvider(const std::string& dist_info) {
    package = {dist_info, base_name(dist_info), wheel::Headers(read_text(dist_info + "/METADATA")), {}};
    for (const Strings& row :
         wheel::parse_csv(is_file(dist_info + "/RECORD") ? read_text(dist_info + "/RECORD") : "")) {
      files[join_path(wheel::kSitePackages, row[0])] = row[0];
    }
  }

  LibraryPtr open(const std::string& location) override {
    LibraryPtr& library = opened_[location];
    if (!library) {
      const Member member = open_library(join_path(directory_of(package.path), files.at(location)))->member;
      library = std::make_shared<Library>(Library{Origin::sibling, location, member, package.name()});
    }
    return library;
  }

 private:
  std::map<std::string, LibraryPtr> opened_;
};

}  // namespace

ProviderPtr open_wheel(const std::string& path, const gpu::Catalogue& catalogue, Workers& workers) {
  return within(path, [&] { return std::make_shared<WheelProvider>(path, catalogue, workers); });
}

Strings site_directories(const Strings& hints) {
  Strings directories;
  for (const std::string& hint : hints) {
    std::string directory = real_path(hint);
    for (int i = 0; i < 4 && directory.size() > 1; ++i, directory = directory_of(directory))
      add_once(directories, directory);
  }
  extend(directories, words(environment("PYTHONPATH"), ":"));
  Strings prefixes{environment("VIRTUAL_ENV"), environment("CONDA_PREFIX")};
  for (const std::string& directory : words(environment("PATH"), ":")) {
    if (is_file(directory + "/python3") || is_file(directory + "/python")) prefixes.push_back(directory_of(directory));
  }
  extend(prefixes,
         {directory_of(directory_of(real_path("/proc/self/exe"))), environment("HOME") + "/.local", "/usr/local"});
  for (const std::string& prefix : prefixes) {
    if (prefix.empty()) continue;
    for (const std::string& directory : expand_glob(prefix + "/lib*/python3*/*-packages"))
      add_once(directories, directory);
  }
  return directories;
}

ProviderPtr find_installed(const std::string& name, const Strings& directories) {
  for (const std::string& directory : directories) {
    for (const std::string& entry : list_directory(directory)) {
      if (entry.ends_with(".dist-info") &&
          wheel::normalise(entry.substr(0, entry.find('-'))) == wheel::normalise(name)) {
        return std::make_shared<InstalledProvider>(join_path(directory, entry));
      }
    }
  }
  return nullptr;
}

}  // namespace wheelfix::resolve
