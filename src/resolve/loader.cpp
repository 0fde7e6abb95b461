#include "wheelfix/resolve/loader.hpp"

#include <array>
#include <map>

#include "wheelfix/io/limits.hpp"

namespace wheelfix::resolve {
namespace {

using policy::Libc;

class Loader {
 public:
  Loader(Libc libc, const gpu::Catalogue& catalogue, Finder& finder)
      : libc_(libc), catalogue_(catalogue), finder_(finder) {}

  Load run(const LibraryPtr& root) {
    add_node({root, std::nullopt}, Class::wheel);
    load_needed();
    for (std::size_t node = 0; node < load_.nodes.size(); ++node) open_companions(node);
    return std::move(load_);
  }

 private:
  struct Loaded {
    std::size_t node;
    Class kind;
  };

  std::size_t add_node(Node node, Class kind) {
    const std::size_t index = load_.nodes.size();
    depths_.push_back(node.parent ? depths_[*node.parent] + 1 : 0);
    limits::kDepth.enforce(depths_.back());
    const std::optional<std::string>& soname = node.library->linkage().soname;
    if (soname && libc_ != Libc::musl) by_name_.emplace(*soname, Loaded{index, kind});
    by_location_[node.library->location] = index;
    load_.nodes.push_back(std::move(node));
    return index;
  }

  void load_needed() {
    for (; next_ < load_.nodes.size(); ++next_) {
      const Strings& needed = load_.library(next_).linkage().needed;
      finder_.expect(needed);
      for (const std::string& name : needed) resolve(next_, name, Need::needed);
    }
  }

  void open_companions(std::size_t node) {
    const Library& owner = load_.library(node);
    if (owner.origin == Origin::promised) return;
    for (const auto& [pattern, need] : companion_patterns(owner, catalogue_)) {
      Strings names = finder_.candidates(request(node, pattern, need));
      // Releases differ in their parts, so one that is absent is missed only if its owner knows its name.
      const std::string stem = pattern.substr(pattern.starts_with("lib") ? 3 : 0,
                                              pattern.find(".so") - (pattern.starts_with("lib") ? 3 : 0));
      if (names.empty() && need != Need::plugin && (is_glob(pattern) || mentions(owner.member.item.content, stem)))
        names = {pattern};
      for (const std::string& name : names) {
        if (name != owner.file_name()) resolve(node, name, need);
        load_needed();
      }
    }
  }

  void resolve(std::size_t from, const std::string& name, Need need) {
    Edge edge{from, name, need, {}};
    if (const auto known = by_name_.find(name); known != by_name_.end()) {
      edge.to = known->second.node;
      edge.answer = {known->second.kind, load_.nodes[known->second.node].library, "already loaded"};
    } else if (edge.answer = finder_.find(request(from, name, need)); edge.answer.library) {
      const auto same = by_location_.find(edge.answer.library->location);
      edge.to =
          same != by_location_.end() ? same->second : add_node({edge.answer.library, from, need}, edge.answer.kind);
      by_name_.emplace(name, Loaded{*edge.to, edge.answer.kind});
    }
    load_.edges.push_back(std::move(edge));
  }

  void add_path(std::vector<Directory>& directories, std::size_t node, bool runpath) const {
    const Library& library = load_.library(node);
    const std::string path = (runpath ? library.linkage().runpath : library.linkage().rpath).value_or("");
    const std::string expanded = expand_origin(path, library);
    if (libc_ == Libc::musl && has(expanded, "$")) return;  // musl gives up on the whole path
    for (const std::string& entry : split(path, ":")) {
      directories.push_back({entry.empty() ? "." : expand_origin(entry, library),
                             fmt::format("{} `{}` of {}", runpath ? "RUNPATH" : "RPATH", entry, library.name())});
    }
  }

  /// glibc: DT_RPATH up the chain, unless the requester has DT_RUNPATH; the environment; its own DT_RUNPATH.
  /// A library that was dlopened starts a new chain, though the program's DT_RPATH always counts.
  [[nodiscard]] std::vector<Directory> glibc_path(std::size_t from) const {
    std::vector<Directory> directories;
    const auto has_runpath = [&](std::size_t node) { return load_.library(node).linkage().runpath.has_value(); };
    for (std::optional<std::size_t> node = from; node && !has_runpath(from);) {
      if (!has_runpath(*node)) add_path(directories, *node, false);
      const Node& at = load_.nodes[*node];
      const std::optional<std::size_t> program =
          load_.library(0).facts().program ? std::optional<std::size_t>(0) : std::nullopt;
      node = at.need == Need::needed ? at.parent : program;
    }
    extend(directories, finder_.environment_path());
    add_path(directories, from, true);
    return directories;
  }

  [[nodiscard]] Request request(std::size_t from, const std::string& name, Need need) const {
    Request request{load_.library(0), load_.library(from), name, need, {}};
    request.directories = libc_ == Libc::glibc ? glibc_path(from) : finder_.environment_path();
    if (libc_ == Libc::android) add_path(request.directories, from, true);  // and never DT_RPATH
    if (libc_ != Libc::musl) return request;
    // musl inherits both tags alike, and dlopens as the program.
    if (need != Need::needed && !request.root.facts().program) return request;
    for (std::optional<std::size_t> node = need == Need::needed ? from : 0; node; node = load_.nodes[*node].parent) {
      add_path(request.directories, *node, load_.library(*node).linkage().runpath.has_value());
    }
    return request;
  }

  Libc libc_;
  const gpu::Catalogue& catalogue_;
  Finder& finder_;
  Load load_;
  std::size_t next_ = 0;
  std::vector<std::size_t> depths_;
  std::map<std::string, Loaded> by_name_;
  std::map<std::string, std::size_t> by_location_;
};

}  // namespace

std::string_view name_of(Class kind) {
  constexpr std::array kNames{"driver",   "excluded", "interpreter", "linked", "in the wheel",
                              "platform", "host",     "vendor",      "other",  "missing"};
  return kNames.at(static_cast<std::size_t>(kind));
}

std::string Load::chain(std::size_t node) const {
  Strings names;
  for (std::optional<std::size_t> at = node; at; at = nodes[*at].parent) {
    names.push_back(library(*at).origin == Origin::wheel ? library(*at).name() : library(*at).file_name());
  }
  return join(names, " <- ");
}

Strings Load::needed_names() const {
  Strings names;
  for (const Edge& edge : edges) {
    if (edge.need == Need::needed) add_once(names, gpu::unhashed(edge.name));
  }
  return names;
}

std::optional<std::size_t> Load::plugin_above(std::size_t node) const {
  std::optional<std::size_t> at = node;
  while (at && nodes[*at].need != Need::plugin) at = nodes[*at].parent;
  return at;
}

Load load(const LibraryPtr& root, Libc libc, const gpu::Catalogue& catalogue, Finder& finder) {
  return Loader(libc, catalogue, finder).run(root);
}

std::string expand_origin(const std::string& text, const Library& library) {
  return replace_all(replace_all(text, "${ORIGIN}", "$ORIGIN"), "$ORIGIN", library.directory());
}

bool is_origin_relative(std::string_view entry) {
  return entry.starts_with("$ORIGIN") || entry.starts_with("${ORIGIN}");
}

std::vector<std::pair<std::string, Need>> companion_patterns(const Library& library, const gpu::Catalogue& catalogue) {
  std::vector<std::pair<std::string, Need>> patterns;
  const std::string soname = gpu::unhashed(library.linkage().soname.value_or(library.file_name()));
  const gpu::VendorLibrary* vendor = catalogue.vendor(gpu::unhashed(library.file_name()));
  if (vendor == nullptr) return patterns;
  const Strings numbers = words(soname.substr(std::min(soname.find(".so."), soname.size())), ".");
  const std::string major = numbers.size() > 1 ? numbers[1] : "*";
  for (const auto& [list, need] : {std::pair{&vendor->companions, Need::companion},
                                   {&vendor->optional_companions, Need::optional},
                                   {&vendor->plugins, Need::plugin}}) {
    for (const std::string& pattern : *list) patterns.emplace_back(replace_all(pattern, "{major}", major), need);
  }
  return patterns;
}

}  // namespace wheelfix::resolve
