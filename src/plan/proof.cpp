#include "wheelfix/plan/proof.hpp"

#include "wheelfix/resolve/usage.hpp"

namespace wheelfix::plan {
namespace {

using resolve::Class;
using resolve::Edge;
using resolve::Load;

void require_found(const Load& load, const Edge& edge, const gpu::Catalogue& catalogue) {
  if (edge.answer.kind != Class::missing ||
      (edge.need != resolve::Need::needed && edge.need != resolve::Need::companion))
    return;
  const resolve::Library& by = load.library(edge.from);
  const std::string chain = "loaded as " + load.chain(edge.from);
  if (catalogue.vendor(by.file_name()) == nullptr) {
    throw refused("once installed, `{}` would not find `{}`", by.name(), edge.name)
        .with_detail(chain)
        .with_hint(edge.answer.reason);
  }
  throw refused("once installed, the vendor file `{}` would not find `{}` without an edit", by.name(), edge.name)
      .with_detail(chain)
      .with_hint("pass `--modify-vendor` if its licence allows that, or `--preload`");
}

void require_symbols(const Load& load, const Edge& edge, const Closure& closure, policy::Libc libc) {
  const Strings lacks = resolve::lacking_symbols(load, edge, libc);
  if (lacks.empty()) return;
  const auto part = std::ranges::find(closure.parts, edge.answer.library->location, &Part::location);
  const std::string& source = (part == closure.parts.end() ? edge.answer.library : part->library)->name();
  throw refused("`{}` lacks {}", source, listed(lacks))
      .with_detail("needed by " + load.chain(edge.from))
      .with_hint("it may be older than the one that was built against; name the right one with `--from`");
}

/// What the gate will fail, though it is no fault of bundling.
void warn(const Load& load, const gpu::Catalogue& catalogue, Notes& notes) {
  const Strings names = load.needed_names();
  if (const auto common = catalogue.common_cuda_majors(names); common && common->empty()) {
    notes.push_back({fmt::format("`{}` loads libraries of different CUDA versions: {}", load.library(0).name(),
                                 catalogue.describe_cuda_majors(names))});
  }
  for (const resolve::Node& node : load.nodes) {
    const resolve::Library& file = *node.library;
    if (file.origin != resolve::Origin::wheel || !catalogue.is_driver(gpu::unhashed(file.file_name()))) continue;
    add_once(notes,
             Note{fmt::format("`{}` is part of the GPU driver, and works only as the machine's own copy", file.name()),
                  "leave it out with `--remove-file`"});
  }
}

}  // namespace

resolve::Graph prove(const resolve::Contents& contents, const Closure& closure, resolve::Outside outside,
                     const Linker& linker, Notes& notes) {
  resolve::Site site = linker.site();
  site.add(contents);
  for (const Part& part : closure.parts) {
    for (const Use& use : part.uses) {
      if (use.kind == Class::host || (use.kind == Class::excluded && part.kind != Class::linked))
        add_once(outside.excluded, use.name);
    }
  }
  resolve::Graph graph = resolve::load_installed(contents, site, outside);
  for (const Load& load : graph.loads) {
    for (const Edge& edge : load.edges) {
      if (load.library(edge.from).origin != resolve::Origin::wheel || load.plugin_above(edge.from)) continue;
      require_found(load, edge, outside.catalogue);
      require_symbols(load, edge, closure, outside.platform.libc);
    }
    warn(load, outside.catalogue, notes);
  }
  return graph;
}

}  // namespace wheelfix::plan
