#include "wheelfix/resolve/loader.hpp"

#include <set>

#include "wheelfix/elf/stub.hpp"
#include "wheelfix/io/limits.hpp"
#include "wheelfix/io/trace.hpp"
#include "wheelfix/resolve/platforms.hpp"

namespace wheelfix::resolve {
namespace {

using policy::Libc;

std::vector<SearchDirectory> directories_in(const std::optional<std::string>& path, std::string_view tag,
                                            const Library& library, Libc libc) {
  std::vector<SearchDirectory> directories;
  if (libc == Libc::musl && has(expand_origin(path.value_or(""), ""), "$")) return {};  // musl ignores the whole path
  for (const std::string& entry : split(path.value_or(""), ":")) {
    directories.push_back({entry.empty() ? "." : expand_origin(entry, library.directory()),
                           {Reason::Kind::search_path, fmt::format("{} `{}` of {}", tag, entry, library.name)}});
  }
  return directories;
}

void add_all(SearchPath& path, const std::vector<SearchDirectory>& directories) {
  for (const SearchDirectory& directory : directories) path.push_back(&directory);
}

}  // namespace

/// The state of the simulated process while it loads one root.
class Loader::Process {
 public:
  Process(Loader& loader, Load& load)
      : loader_(loader), finder_(loader.finder_), libc_(loader.graph_.platform().libc), load_(load) {}

  void run() {
    add_node(load_.root, {}, DependencyKind::own);
    load_needed();
    for (NodeIndex node = 0; node < load_.nodes.size(); ++node) open_companions(node);
    load_.nodes.shrink_to_fit();
    load_.edges.shrink_to_fit();
  }

 private:
  struct Loaded {
    NodeIndex node;
    DependencyKind kind;
  };

  NodeIndex add_node(const LibraryPtr& library, Node node, DependencyKind kind) {
    const auto index = static_cast<NodeIndex>(load_.nodes.size());
    depths_.push_back(node.parent == kNoNode ? 0 : depths_[node.parent] + 1);
    limits::kDepth.enforce(depths_.back());
    // musl identifies a loaded library by the name that it was requested by, and never by its SONAME.
    const std::optional<std::string>& soname = library->linkage().soname;
    if (soname && libc_ != Libc::musl) by_name_.emplace(*soname, Loaded{index, kind});
    by_file_[library->file.get()] = index;
    infos_.push_back(&loader_.info(library));
    node.library = library.get();
    load_.nodes.push_back(node);
    return index;
  }

  void load_needed() {
    static const Strings kNoNames;
    for (; next_ < load_.nodes.size(); ++next_) {
      const Strings& needed = load_.library(next_).linkage().needed;
      const auto is_loaded = [&](const std::string& name) { return by_name_.contains(name); };
      SearchPath path;
      if (!std::ranges::all_of(needed, is_loaded)) {
        finder_.expect(needed);
        path = search_path(next_, Need::needed);
      }
      for (std::size_t i = 0; i < needed.size(); ++i)
        follow(next_, i, {*load_.root, load_.library(next_), needed[i], Need::needed, path});
      for (const std::string& filter : load_.library(next_).elf_info().filters)
        follow(next_, needed.size(),
               {*load_.root, load_.library(next_), filter, Need::needed, search_path(next_, Need::needed)});
      for (const std::string& name : libc_ == Libc::glibc ? load_.library(next_).elf_info().auxiliaries : kNoNames)
        follow(next_, needed.size(),
               {*load_.root, load_.library(next_), name, Need::auxiliary, search_path(next_, Need::needed)});
    }
  }

  void open_companions(NodeIndex node) {
    const Library& opener = load_.library(node);
    for (const auto& [glob, need] : infos_[node]->companions) {
      const SearchPath path = search_path(node, need);
      Strings names = finder_.candidates({*load_.root, opener, glob, need, path});
      // Versions of a vendor library have different companions. An absent one counts as missing only if this version
      // mentions its name, or the name is a glob.
      if (names.empty() && need != Need::plugin && (is_glob(glob) || names_companion(node, glob))) names = {glob};
      for (const std::string& name : names) {
        if (name == opener.file_name()) continue;
        follow(node, opener.linkage().needed.size(), {*load_.root, opener, name, need, path});
        load_needed();
      }
    }
  }

  bool names_companion(NodeIndex node, const std::string& name) {
    std::unordered_map<std::string, bool>& cache = infos_[node]->names_companion;
    if (!cache.contains(name)) cache[name] = mentions(load_.library(node).file->content(), LibraryName(name).bare());
    return cache[name];
  }

  void follow(NodeIndex from, std::size_t slot, const Request& request) {
    Resolution resolution;
    NodeIndex to = kNoNode;
    const auto earlier = by_name_.find(request.name);
    if (earlier == by_name_.end()) {
      resolution = finder_.find(request);
      if (request.need == Need::auxiliary && resolution.kind == DependencyKind::missing)
        resolution = {DependencyKind::excluded, nullptr, {Reason::Kind::optional}};
      to = node_for(resolution, from, request.need);
    } else if (earlier->second.node == kNoNode) {
      resolution = {earlier->second.kind, nullptr, {Reason::Kind::platform}};
    } else {
      to = earlier->second.node;
      resolution = {earlier->second.kind, infos_[to]->library, {Reason::Kind::already_loaded}};
    }
    if (is_tracing()) trace_resolution(request, resolution);
    const Reason* reason = &*loader_.graph_.reasons_.insert(resolution.reason).first;
    const Dependency* dependency = intern(from, slot, request, std::move(resolution));
    load_.edges.push_back({from, to, dependency, reason});
    // A platform library, too, satisfies all later requests for its name once it is loaded.
    if (earlier == by_name_.end() && (to != kNoNode || dependency->resolution.kind == DependencyKind::platform))
      by_name_.emplace(dependency->name, Loaded{to, dependency->resolution.kind});
  }

  NodeIndex node_for(const Resolution& resolution, NodeIndex from, Need need) {
    if (!resolution.library) return kNoNode;
    if (const auto same = by_file_.find(resolution.library->file.get()); same != by_file_.end()) return same->second;
    const bool through_plugin = need == Need::plugin || load_.nodes[from].through_plugin;
    return add_node(resolution.library, {nullptr, from, need, through_plugin}, resolution.kind);
  }

  const Dependency* intern(NodeIndex from, std::size_t slot, const Request& request, Resolution resolution) {
    const bool through_plugin = load_.nodes[from].through_plugin;
    const bool for_program = load_.root->elf_info().program;
    std::vector<const Dependency*>& outcomes = infos_[from]->outcomes[slot];
    for (const Dependency* outcome : outcomes) {
      if (outcome->resolution.library == resolution.library && outcome->resolution.kind == resolution.kind &&
          outcome->name == request.name && outcome->through_plugin == through_plugin &&
          outcome->for_program == for_program)
        return outcome;
    }
    Graph& graph = loader_.graph_;
    graph.first_edges_.emplace_back(graph.loads_.size() - 1, load_.edges.size());
    graph.dependencies_.push_back(
        {infos_[from]->library, request.name, request.need, std::move(resolution), through_plugin, for_program});
    return outcomes.emplace_back(&graph.dependencies_.back());
  }

  static void trace_resolution(const Request& request, const Resolution& resolution) {
    trace("  {} {} {}", request.by.name, request.need == Need::needed ? "needs" : "opens", request.name);
    if (resolution.reason.kind != Reason::Kind::already_loaded) {
      for (const SearchDirectory* directory : request.directories)
        trace("    search {} ({})", directory->path, directory->reason.text());
    }
    trace("    {}{} {}", name_of(resolution.kind), resolution.library ? ": " + resolution.library->name : "",
          resolution.reason.kind == Reason::Kind::none ? "" : "(" + resolution.reason.text() + ")");
  }

  [[nodiscard]] bool has_runpath(NodeIndex node) const { return load_.library(node).linkage().runpath.has_value(); }

  [[nodiscard]] SearchPath search_path(NodeIndex from, Need need) const {
    if (libc_ == Libc::glibc) return glibc_path(from);
    if (libc_ == Libc::musl) return musl_path(from, need);
    SearchPath path = finder_.environment_path();
    add_all(path, infos_[from]->runpath);  // Android never reads DT_RPATH
    return path;
  }

  /// Returns glibc's search order: DT_RPATH up the chain of requesters, unless the requester has DT_RUNPATH; then
  /// LD_LIBRARY_PATH; then the requester's own DT_RUNPATH. A dlopened library starts a new chain, although the
  /// executable's DT_RPATH always applies.
  [[nodiscard]] SearchPath glibc_path(NodeIndex from) const {
    SearchPath path;
    const NodeIndex program = load_.root->elf_info().program ? 0 : kNoNode;
    for (NodeIndex node = has_runpath(from) ? kNoNode : from; node != kNoNode;) {
      if (!has_runpath(node)) add_all(path, infos_[node]->rpath);
      node = load_.nodes[node].need <= Need::auxiliary ? load_.nodes[node].parent : program;
    }
    extend(path, finder_.environment_path());
    add_all(path, infos_[from]->runpath);
    return path;
  }

  /// Returns musl's search order: LD_LIBRARY_PATH, and then DT_RUNPATH or DT_RPATH up the chain of requesters. A dlopen
  /// uses the executable's search path.
  [[nodiscard]] SearchPath musl_path(NodeIndex from, Need need) const {
    SearchPath path = finder_.environment_path();
    if (need != Need::needed) from = load_.root->elf_info().program ? 0 : kNoNode;
    for (NodeIndex node = from; node != kNoNode; node = load_.nodes[node].parent)
      add_all(path, has_runpath(node) ? infos_[node]->runpath : infos_[node]->rpath);
    return path;
  }

  Loader& loader_;
  Finder& finder_;
  Libc libc_;
  Load& load_;
  NodeIndex next_ = 0;
  std::vector<std::size_t> depths_;
  std::vector<LibraryInfo*> infos_;
  std::unordered_map<std::string_view, Loaded> by_name_;
  std::unordered_map<const tree::File*, NodeIndex> by_file_;
};

Loader::LibraryInfo& Loader::info(const LibraryPtr& library) {
  const auto [found, inserted] = infos_.try_emplace(library.get(), LibraryInfo{library});
  LibraryInfo& info = found->second;
  if (!inserted) return info;
  const Libc libc = graph_.platform().libc;
  info.rpath = directories_in(library->linkage().rpath, "RPATH", *library, libc);
  info.runpath = directories_in(library->linkage().runpath, "RUNPATH", *library, libc);
  if (library->origin != Origin::promised) info.companions = companion_patterns(*library, catalogue_);
  info.outcomes.resize(library->linkage().needed.size() + 1);
  return info;
}

const Load& Loader::load(const LibraryPtr& root) {
  trace("load {}", root->name);
  Load& load = graph_.loads_.emplace_back(Load{root});
  Process(*this, load).run();
  return load;
}

void Loader::load_roots(const std::vector<LibraryPtr>& files) {
  std::vector<LibraryPtr> loadable = files;
  std::erase_if(loadable, [&](const LibraryPtr& library) {
    return !library->elf_info().dynamic || !is_for_platform(*library->file, graph_.platform());
  });
  std::set<std::string> needed;
  Strings companions;
  for (const LibraryPtr& file : loadable) {
    for (const std::string& name : file->linkage().needed) needed.insert(base_name(name));
    needed.insert(file->elf_info().filters.begin(), file->elf_info().filters.end());
    needed.insert(file->elf_info().auxiliaries.begin(), file->elf_info().auxiliaries.end());
    for (const CompanionPattern& pattern : info(file).companions) {
      if (!matches(pattern.glob, file->file_name())) add_once(companions, pattern.glob);
    }
  }

  std::unordered_set<const tree::File*> reached;
  const auto load_root = [&](const LibraryPtr& root) {
    for (const Node& node : load(root).nodes) reached.insert(node.library->file.get());
  };
  for (const LibraryPtr& file : loadable) {
    const bool is_dependency = needed.contains(file->file_name()) ||
                               needed.contains(file->linkage().soname.value_or("")) ||
                               matches_any(companions, file->file_name());
    if (!is_dependency || file->elf_info().program || file->is_extension_module()) load_root(file);
  }
  // Any file that is still not loaded is in a dependency cycle, or is a copy that nothing resolves to.
  for (const LibraryPtr& file : loadable) {
    if (!reached.contains(file->file.get())) load_root(file);
  }
}

std::vector<CompanionPattern> companion_patterns(const Library& library, const gpu::Catalogue& catalogue) {
  const gpu::VendorLibrary* vendor = catalogue.vendor(library.file_name());
  if (vendor == nullptr) return {};
  const std::string soname = gpu::unhashed(library.linkage().soname.value_or(library.file_name()));
  const LibraryName name(soname);
  const std::string major = name.version.empty() ? "*" : name.major();
  std::vector<CompanionPattern> patterns;
  const auto add = [&](const Strings& globs, Need need) {
    for (const std::string& glob : globs) patterns.push_back({replace_all(glob, "{major}", major), need});
  };
  // A stub does not require its companions. Treating them as plugins keeps any that remain from becoming roots.
  const bool is_stub = elf::is_stub(library.elf_info());
  add(vendor->companions, is_stub ? Need::plugin : Need::companion);
  if (!is_stub) add(vendor->optional_companions, Need::optional);
  add(vendor->plugins, Need::plugin);
  return patterns;
}

Strings names_to_open(std::vector<LibraryPtr> files) {
  std::erase_if(files, [](const LibraryPtr& file) { return !file || !file->is_valid_elf(); });
  Strings present;
  for (const LibraryPtr& file : files) add_once(present, file->file_name());
  Strings names;
  for (const LibraryPtr& file : files) {
    const std::string soname = file->linkage().soname.value_or("");
    add_once(names, contains(present, soname) ? soname : file->file_name());
  }
  return names;
}

}  // namespace wheelfix::resolve
