#include "wheelfix/resolve/graph.hpp"

#include <set>

#include "wheelfix/wheel/layout.hpp"

namespace wheelfix::resolve {
namespace {

bool is_extension_module(const Library& library) {
  const std::string stem = library.file_name().substr(0, library.file_name().find('.'));
  const auto defined = [&](const char* prefix) { return library.facts().exports.provides(prefix + stem); };
  return std::ranges::any_of(std::initializer_list<const char*>{"PyInit_", "PyModExport_", "init", "_cffi_pypyinit_"},
                             defined);
}

class CleanFinder : public Finder {
 public:
  CleanFinder(const Contents& contents, const Site& site, const Outside& outside, Host* host)
      : site_(site), outside_(outside), host_(host) {
    for (const Member& member : contents.members) {
      if (!base_name(member.name()).starts_with(kPreloadModule) || !member.name().ends_with(".py") ||
          member.item.content.size() > kLargestModule)
        continue;
      for (const std::string& word : words(text_of(member.item.content), "\"/")) preloaded_.insert(word);
    }
    // Importing a distribution such as torch loads what its loader-only files list.
    for (const ProviderPtr& provider : site.providers()) {
      for (const auto& [location, name] : provider->files) {
        if (!outside.catalogue.is_loader_only(base_name(name))) continue;
        if (const elf::FactsPtr facts = provider->open(location)->member.facts)
          preloaded_.insert(facts->linkage.needed.begin(), facts->linkage.needed.end());
      }
    }
    for (const LibraryPtr& library : site.own()) {
      if (!is_vendor(*library)) pinned_.insert(library->linkage().needed.begin(), library->linkage().needed.end());
    }
  }

  Answer find(const Request& request) override {
    Answer answer = search_site(site_, request, outside_.platform);
    if (answer.library || !answer.reason.empty()) return answer;
    if (const auto earlier = loaded_earlier(request)) return *earlier;
    if (const auto outside = outside_.first(request.name)) return *outside;
    if (const auto outside = outside_.last(request.name)) return *outside;
    if (host_ == nullptr || request.need != Need::needed) return answer;
    Answer here = host_->find(request, outside_.platform);
    if (!here.library) return answer;
    here.kind = outside_.to_bundle(request.name);
    return here;
  }

  Strings candidates(const Request& pattern) override {
    std::vector<LibraryPtr> files;
    for (const std::string& location : site_.locate(pattern.name)) files.push_back(site_.at(location));
    return names_to_open(files);
  }

  void expect(const Strings& names) override {
    for (const std::string& name : names) {
      for (const std::string& location : site_.locate(name)) {
        if (Provider* provider = site_.provider_of(location)) provider->prefetch(location);
      }
    }
  }

  [[nodiscard]] std::vector<Directory> environment_path() const override {
    return host_ == nullptr ? std::vector<Directory>{} : host_->environment_path();
  }

 private:
  static constexpr std::uint64_t kLargestModule = 1U << 20U;

  [[nodiscard]] bool is_vendor(const Library& library) const {
    return outside_.catalogue.vendor(library.file_name()) != nullptr;
  }

  /// What Python will have loaded before this root. A vendor file as a root is dlopened by the project's own code.
  [[nodiscard]] std::optional<Answer> loaded_earlier(const Request& request) const {
    if (request.root.facts().program) return std::nullopt;
    for (const std::string& location : site_.locate(request.name)) {
      const LibraryPtr library = site_.at(location);
      if (!library || !library->member.facts) continue;
      const Class kind = library->origin == Origin::wheel ? Class::wheel : Class::linked;
      for (const gpu::Distribution* supplier : outside_.catalogue.suppliers(request.name)) {
        if (supplier->imported && supplier->name == library->distribution)
          return Answer{kind, library, fmt::format("loaded by importing {}", supplier->name)};
      }
      if (preloaded_.contains(request.name)) return Answer{kind, library, "preloaded on import"};
      if (is_vendor(request.root) && pinned_.contains(request.name))
        return Answer{kind, library, "loaded by the wheel's own files"};
    }
    return std::nullopt;
  }

  const Site& site_;
  const Outside& outside_;
  Host* host_;
  std::set<std::string> preloaded_;
  std::set<std::string> pinned_;
};

class HostFinder : public Finder {
 public:
  HostFinder(const Outside& outside, Host& host) : outside_(outside), host_(host) {}

  Answer find(const Request& request) override {
    if (auto outside = outside_.first(request.name); outside && outside->kind == Class::excluded) return *outside;
    Answer answer = host_.find(request, outside_.platform);
    if (answer.library) answer.kind = outside_.to_bundle(request.name);
    if (const auto outside = outside_.last(request.name); outside && answer.library) answer.kind = outside->kind;
    if (const auto outside = outside_.first(request.name)) answer.kind = outside->kind;
    return answer;
  }

  Strings candidates(const Request& pattern) override {
    std::vector<LibraryPtr> files;
    Strings ignored;
    for (const std::string& name : list_directory(pattern.by.directory())) {
      if (matches(pattern.name, name))
        files.push_back(host_.usable(pattern.by.directory() + "/" + name, outside_.platform, ignored));
    }
    return names_to_open(files);
  }

  [[nodiscard]] std::vector<Directory> environment_path() const override { return host_.environment_path(); }

 private:
  const Outside& outside_;
  Host& host_;
};

}  // namespace

Graph load_roots(const Site& site, const policy::Platform& platform, const gpu::Catalogue& catalogue, Finder& finder) {
  std::vector<LibraryPtr> files = site.own();
  std::erase_if(files,
                [&](const LibraryPtr& it) { return !it->facts().dynamic || !policy::belongs(it->facts(), platform); });
  std::set<std::string> needed;
  Strings companions;
  for (const LibraryPtr& file : files) {
    for (const std::string& name : file->linkage().needed) needed.insert(base_name(name));
    for (const auto& [pattern, need] : companion_patterns(*file, catalogue)) {
      if (!matches(pattern, file->file_name())) add_once(companions, pattern);
    }
  }
  Graph graph{platform, {}};
  std::set<std::string> reached;
  const auto load_root = [&](const LibraryPtr& root) {
    graph.loads.push_back(load(root, platform.libc, catalogue, finder));
    for (const Node& node : graph.loads.back().nodes) reached.insert(node.library->location);
  };
  for (const LibraryPtr& file : files) {
    const bool wanted = needed.contains(file->file_name()) || needed.contains(file->linkage().soname.value_or("")) ||
                        matches_any(companions, file->file_name());
    if (!wanted || file->facts().program || is_extension_module(*file)) load_root(file);
  }
  // What is left lies in a cycle, or is a copy that nothing reaches.
  for (const LibraryPtr& file : files) {
    if (!reached.contains(file->location)) load_root(file);
  }
  return graph;
}

Answer search_site(const Site& site, const Request& request, const policy::Platform& platform) {
  std::vector<Directory> directories = request.directories;
  if (has(request.name, "/"))
    directories = {{directory_of(expand_origin(request.name, request.by)), "named by its path"}};
  Answer answer;
  for (const Directory& directory : directories) {
    if (!wheel::is_installed(directory.path)) continue;
    const std::optional<std::string> place = site.walk(directory.path);
    add_once(answer.tried, wheel::shown(place.value_or(directory.path)));
    const LibraryPtr library = place ? site.at(*place + "/" + base_name(request.name)) : nullptr;
    if (!library) continue;
    if (!library->member.facts) {
      answer.reason = fmt::format("the loader stops at `{}`, which is not a sound library", library->name());
      return answer;
    }
    if (library->origin != Origin::promised && policy::arch_of(library->facts()) != platform.arch) continue;
    return {library->origin == Origin::wheel ? Class::wheel : Class::linked, library, directory.reason};
  }
  return answer;
}

Strings names_to_open(const std::vector<LibraryPtr>& files) {
  Strings present;
  for (const LibraryPtr& file : files) {
    if (file && file->member.facts) add_once(present, file->file_name());
  }
  Strings names;
  for (const LibraryPtr& file : files) {
    if (!file || !file->member.facts) continue;
    const std::string soname = file->linkage().soname.value_or("");
    add_once(names, contains(present, soname) ? soname : file->file_name());
  }
  return names;
}

Graph load_installed(const Contents& contents, const Site& site, const Outside& outside, Host* host) {
  CleanFinder finder(contents, site, outside, host);
  return load_roots(site, outside.platform, outside.catalogue, finder);
}

Load load_on_host(const LibraryPtr& root, const gpu::Catalogue& catalogue, const Strings& excluded, Host& host) {
  const Outside outside{catalogue, policy::platform_of(root->facts()), excluded};
  HostFinder finder(outside, host);
  return load(root, outside.platform.libc, catalogue, finder);
}

}  // namespace wheelfix::resolve
