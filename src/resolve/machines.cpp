#include "wheelfix/resolve/machines.hpp"

#include "wheelfix/policy/exports.hpp"
#include "wheelfix/resolve/platforms.hpp"
#include "wheelfix/resolve/preloads.hpp"

namespace wheelfix::resolve {
namespace {

Strings installed_candidates(const Installation& installation, const Request& pattern) {
  std::vector<LibraryPtr> files;
  for (const std::string& location : installation.locate(pattern.name)) files.push_back(installation.at(location));
  return names_to_open(files);
}

class CleanMachine : public Finder {
 public:
  CleanMachine(const Installation& installation, const Outside& outside, Workers& workers, Host* host)
      : installation_(installation), outside_(outside), workers_(workers), host_(host) {}

  Answer find(const Request& request) override {
    const bool is_glibc = outside_.platform.libc == policy::Libc::glibc;
    if (!is_glibc && has(request.name, "$")) return {.reason = {Reason::Kind::origin_in_name}};
    // musl is all of these itself, whatever the search path holds.
    const bool is_musl_itself =
        outside_.platform.libc == policy::Libc::musl && policy::is_loader(request.name, policy::Libc::musl);
    if (auto reached = installation_.search(request, outside_.platform.arch); reached && !is_musl_itself)
      return *reached;
    if (auto outside = outside_.before_wheel(request.name)) return *outside;
    if (auto outside = outside_.after_wheel(request.name)) {
      const bool is_loaded = request.root.facts().program ? policy::is_loader(request.name, policy::Libc::glibc)
                                                          : policy::python_loads(request.name);
      if (is_glibc && request.by.linkage().no_default_lib && outside->kind == DependencyKind::platform && !is_loaded)
        return {.reason = {Reason::Kind::no_default_lib}};
      return *outside;
    }
    if (host_ != nullptr && request.need == Need::needed) {
      const Answer here = host_->find(request, outside_.platform);
      if (here.library) return {outside_.to_bundle(request.name), here.library, here.reason};
    }
    return {.tried = installation_.places_searched(request)};
  }

  Strings candidates(const Request& pattern) override { return installed_candidates(installation_, pattern); }

  void expect(const Strings& names) override {
    const auto take = [this](const std::string& glob) { return installation_.take_for_prefetch(glob); };
    prefetch(names, take, outside_.catalogue, workers_);
  }

  [[nodiscard]] SearchPath environment_path() const override {
    return host_ == nullptr ? SearchPath{} : host_->environment_path();
  }

 private:
  const Installation& installation_;
  const Outside& outside_;
  Workers& workers_;
  Host* host_;
};

class ThisMachine : public Finder {
 public:
  ThisMachine(const Installation& installation, const Outside& outside, const Host& host)
      : outside_(outside), host_(host.seeing(installation)) {}

  Answer find(const Request& request) override {
    const std::optional<Answer> before = outside_.before_wheel(request.name);
    if (before && before->kind == DependencyKind::excluded) return *before;
    Answer answer = host_.find(request, outside_.platform, Host::Stubs::take);
    if (answer.library) {
      const std::optional<Answer> after = outside_.after_wheel(request.name);
      answer.kind = after ? after->kind : outside_.to_bundle(request.name);
    }
    if (before) answer.kind = before->kind;
    return answer;
  }

  Strings candidates(const Request& pattern) override {
    std::vector<LibraryPtr> files;
    Strings ignored;
    for (const std::string& name : host_.machine().root.list(pattern.by.directory())) {
      if (matches(pattern.name, name))
        files.push_back(host_.loadable(pattern.by.directory() + "/" + name, outside_.platform, ignored));
    }
    return names_to_open(files);
  }

  [[nodiscard]] SearchPath environment_path() const override { return host_.environment_path(); }

 private:
  const Outside& outside_;
  Host host_;
};

class OwnFirst : public ThisMachine {
 public:
  using ThisMachine::ThisMachine;

  Answer find(const Request& request) override {
    SearchPath path = request.directories;
    if (std::erase_if(path, [](const auto* it) { return it->reason.kind == Reason::Kind::environment; }) != 0) {
      Answer without = ThisMachine::find({request.root, request.by, request.name, request.need, path});
      if (without.library && without.library->is_own()) return without;
    }
    return ThisMachine::find(request);
  }
};

class SearchPathsAlone : public Finder {
 public:
  SearchPathsAlone(const Installation& installation, const Outside& outside, Host& host)
      : installation_(installation), outside_(outside), host_(host) {}

  Answer find(const Request& request) override {
    if (auto reached = installation_.search(request, outside_.platform.arch)) return *reached;
    return host_.find_on_path(request, outside_.platform, Host::Stubs::take);
  }

  Strings candidates(const Request& /*pattern*/) override { return {}; }

 private:
  const Installation& installation_;
  const Outside& outside_;
  Host& host_;
};

/// conda's Python has its prefix's `lib` as DT_RPATH, which comes before LD_LIBRARY_PATH for all that it loads.
class InPython : public ThisMachine {
 public:
  InPython(const Installation& installation, const Outside& outside, Host host, const std::string& python)
      : ThisMachine(installation, outside, host) {
    const LibraryPtr program = python.empty() ? nullptr : host.open(python);
    const elf::Linkage preloads{.needed = host.machine().preloads};
    add_start(std::make_shared<Library>(Library{Origin::build_machine, "/", "LD_PRELOAD", stand_in("", preloads)}),
              "LD_PRELOAD", installation, outside, host);
    if (!program || !program->is_sound()) return;
    add_start(program, "Python", installation, outside, host);
    if (program->linkage().runpath) return;
    for (const std::string& entry : words(program->linkage().search_path(), ":")) {
      rpath_.push_back({expand_origin(entry, program->directory()),
                        {Reason::Kind::search_path, fmt::format("RPATH `{}` of Python", entry)}});
    }
  }

  Answer find(const Request& request) override {
    if (const auto loaded = at_start_.find(request.name); loaded != at_start_.end()) return loaded->second;
    if (rpath_.empty() || request.by.linkage().runpath) return ThisMachine::find(request);
    SearchPath path = request.directories;
    auto at = std::ranges::find(path, Reason::Kind::environment, [](const auto* it) { return it->reason.kind; });
    for (const SearchDirectory& directory : rpath_) at = std::next(path.insert(at, &directory));
    return ThisMachine::find({request.root, request.by, request.name, request.need, path});
  }

  std::vector<LibraryPtr> global_libraries;

 private:
  void add_start(const LibraryPtr& root, const std::string& by, const Installation& installation,
                 const Outside& outside, const Host& host) {
    global_libraries.push_back(root);
    load_program(root, installation, outside, host).for_each_dependency([&](const Load&, const Edge& edge) {
      const LibraryPtr& library = edge.dependency->answer.library;
      if (!library || edge.need() != Need::needed) return;
      add_once(global_libraries, library);
      for (const std::string& name : {edge.name(), library->linkage().soname.value_or(edge.name())})
        at_start_.emplace(name, Answer{edge.kind(), library, {Reason::Kind::at_start, by}});
    });
  }

  std::vector<SearchDirectory> rpath_;
  std::map<std::string, Answer> at_start_;
};

class BestGuess : public Finder {
 public:
  BestGuess(const Installation& installation, const Outside& outside, const Host& host, const Strings& from)
      : installation_(installation), outside_(outside), host_(host.seeing(installation)) {
    for (const std::string& directory : from) from_.push_back({directory, {Reason::Kind::from_option, directory}});
  }

  Answer find(const Request& request) override {
    if (auto reached = installation_.search(request, outside_.platform.arch); reached && reached->library)
      return *reached;
    const std::optional<Answer> named = find_by_name(installation_, request, outside_.platform);
    if (named && !installation_.tree().is_on_disk()) return *named;
    if (policy::is_libpython(request.name)) return {DependencyKind::interpreter};
    if (request.need != Need::needed) return {};

    SearchPath directories;
    for (const SearchDirectory& directory : from_) directories.push_back(&directory);
    extend(directories, request.directories);
    const Answer here = host_.find({request.root, request.by, request.name, request.need, directories},
                                   outside_.platform, Host::Stubs::take);
    return here.library ? here : named.value_or(here);
  }

  Strings candidates(const Request& pattern) override { return installed_candidates(installation_, pattern); }

  [[nodiscard]] SearchPath environment_path() const override { return host_.environment_path(); }

 private:
  const Installation& installation_;
  const Outside& outside_;
  Host host_;
  std::vector<SearchDirectory> from_;
};

Graph load_with(Finder& finder, const Installation& installation, const Outside& outside) {
  Loader loader(outside.platform, outside.catalogue, finder);
  if (installation.tree().kind() == tree::Kind::file) {
    loader.load(installation.own().at(0));  // even a static one, which then loads nothing
  } else {
    loader.load_roots(installation.own());
  }
  return std::move(loader).finish();
}

std::ptrdiff_t shared_prefix(const std::string& a, const std::string& b) {
  return std::ranges::mismatch(a, b).in1 - a.begin();
}

}  // namespace

Graph load_on_clean_machine(const Installation& installation, const Outside& outside, Workers& workers, Host* host) {
  CleanMachine machine(installation, outside, workers, host);
  Preloads finder(installation, outside, machine);
  return load_with(finder, installation, outside);
}

Graph load_on_this_machine(const Installation& installation, const Outside& outside, const Host& host) {
  ThisMachine finder(installation, outside, host);
  return load_with(finder, installation, outside);
}

Graph load_with_own_first(const Installation& installation, const Outside& outside, const Host& host) {
  OwnFirst finder(installation, outside, host);
  return load_with(finder, installation, outside);
}

Graph load_by_search_paths(const LibraryPtr& root, const Installation& installation, const Outside& outside,
                           Host& host) {
  SearchPathsAlone finder(installation, outside, host);
  Loader loader(outside.platform, outside.catalogue, finder);
  loader.load(root);
  return std::move(loader).finish();
}

Graph load_in_python(const Installation& installation, const std::vector<LibraryPtr>& roots, const Outside& outside,
                     const Host& host, const std::string& python) {
  InPython machine(installation, outside, host.as_loader(), python);
  Preloads finder(installation, outside, machine);
  Loader loader(outside.platform, outside.catalogue, finder);
  for (const LibraryPtr& root : roots) loader.load(root);
  Graph graph = std::move(loader).finish();
  graph.global_libraries = machine.global_libraries;
  return graph;
}

Graph load_program(const LibraryPtr& program, const Installation& installation, const Outside& outside,
                   const Host& host) {
  ThisMachine finder(installation, outside, host.as_loader());
  Loader loader(outside.platform, outside.catalogue, finder);
  loader.load(program);
  return std::move(loader).finish();
}

Graph load_by_best_guess(const Installation& installation, const Outside& outside, const Host& host,
                         const Strings& from) {
  BestGuess finder(installation, outside, host, from);
  return load_with(finder, installation, outside);
}

std::optional<Answer> find_by_name(const Installation& installation, const Request& request,
                                   const policy::Platform& platform) {
  const std::string name = base_name(request.name);
  std::vector<LibraryPtr> found = installation.own_named(name);
  std::erase_if(found, [&](const LibraryPtr& it) {
    return !it->facts().dynamic || is_stub(it->name) || !belongs(*it->file, platform);
  });
  if (found.empty()) return std::nullopt;
  // A file name comes before a SONAME. Of equals, the nearest to the file that asks, and then to the root.
  const LibraryPtr& best = *std::ranges::max_element(found, {}, [&](const LibraryPtr& it) {
    return std::tuple(it->file_name() == name, shared_prefix(it->location, request.by.location),
                      shared_prefix(it->location, request.root.location));
  });
  return Answer{
      DependencyKind::own, best, {best->file_name() == name ? Reason::Kind::by_file_name : Reason::Kind::by_soname}};
}

}  // namespace wheelfix::resolve
