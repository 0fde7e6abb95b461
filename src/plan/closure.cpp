#include "wheelfix/plan/closure.hpp"

#include "wheelfix/io/hash.hpp"

namespace wheelfix::plan {
namespace {

using resolve::Class;
using resolve::Edge;
using resolve::Load;
using resolve::Need;

Error not_found(const Load& load, const Edge& edge, const gpu::Catalogue& catalogue) {
  const bool companion = edge.need != Need::needed;
  std::string hint = fmt::format("add `--from DIR`, or `--exclude {}` if users will have it", base_name(edge.name));
  if (const auto suppliers = catalogue.suppliers(edge.name); !suppliers.empty()) {
    hint = fmt::format("add `--from DIR`, or `--link {}` to depend on `{}` instead",
                       suppliers[0]->group.empty() ? suppliers[0]->name : suppliers[0]->group, suppliers[0]->name);
  }
  if (companion) hint = fmt::format("use a complete installation, or leave it out with `--exclude '{}'`", edge.name);
  return refused("cannot find `{}`", edge.name)
      .with_detail(fmt::format("{} by {}", companion ? "opened" : "needed", load.chain(edge.from)))
      .with_detail("searched " + (edge.answer.tried.empty() ? "the wheel" : join(edge.answer.tried, ", ")))
      .with_hint(hint);
}

/// Returns whether all is found. If not, a plugin has been left out and the graph must be made again.
bool review(const resolve::Graph& graph, Classifier& classifier, const Context& context) {
  for (const Load& load : graph.loads) {
    for (const Edge& edge : load.edges) {
      if (edge.answer.kind != Class::missing || edge.need == Need::plugin ||
          load.library(edge.from).origin == resolve::Origin::promised)
        continue;
      const std::string owner = load.library(edge.from).file_name();
      if (edge.need == Need::optional) {
        if (load.library(edge.from).origin == resolve::Origin::sibling &&
            classifier.wheel_of(load.library(edge.from)) == nullptr)
          continue;
        add_once(context.notes,
                 Note{fmt::format("`{}` may open `{}`, which is not beside it or under `--from`", owner, edge.name),
                      "the features that use it will need it on the user's machine"});
      } else if (const auto plugin = load.plugin_above(edge.from);
                 plugin && load.library(*plugin).origin != resolve::Origin::wheel) {
        classifier.skip(load.library(*plugin).file_name());
        context.notes.push_back({fmt::format("left out the plugin `{}`, since `{}` cannot be found",
                                             load.library(*plugin).file_name(), edge.name)});
        return false;
      } else {
        throw not_found(load, edge, context.catalogue);
      }
    }
  }
  return true;
}

/// A stand-in root that needs what `--include` names, so that those are sought like any other library.
resolve::LibraryPtr includer(const Strings& include, Classifier& classifier, Notes& notes) {
  elf::Facts facts{.machine = {}, .dynamic = true};
  resolve::Library root{
      resolve::Origin::wheel, "--include", {{.name = "--include"}, std::make_shared<elf::Facts>(facts)}};
  for (const std::string& pattern : include) {
    const std::size_t before = facts.linkage.needed.size();
    for (const std::string& name : is_glob(pattern) ? classifier.names_matching(pattern) : Strings{pattern}) {
      const resolve::Answer answer = classifier.find({root, root, name, Need::needed, classifier.environment_path()});
      if (answer.kind == Class::driver)
        notes.push_back({fmt::format("`--include {}` is ignored: a driver library must be the machine's own", name)});
      if (answer.kind != Class::missing) facts.linkage.needed.push_back(name);
    }
    if (facts.linkage.needed.size() == before)
      notes.push_back({fmt::format("`--include {}` matches nothing that can be found", pattern), "add `--from DIR`"});
  }
  root.member.facts = std::make_shared<elf::Facts>(facts);
  return std::make_shared<resolve::Library>(root);
}

class Collector {
 public:
  explicit Collector(const resolve::Outside& outside) : outside_(outside) {}

  void add(const Load& load, bool inclusion) {
    std::vector<Part*> parts(load.nodes.size());
    if (!inclusion) parts[0] = &part_for(load.nodes[0].library, Class::wheel, "");
    for (const Edge& edge : load.edges) {
      if (edge.answer.kind == Class::missing) continue;
      Part* target = edge.to ? &part_for(edge.answer.library, edge.answer.kind, base_name(edge.name)) : nullptr;
      if (edge.to) parts[*edge.to] = target;
      Part* from = parts[edge.from];
      std::vector<Use>& uses = from == nullptr ? closure_.included : from->uses;
      const std::string& reason =
          edge.to ? reasons_.emplace(target, edge.answer.reason).first->second : edge.answer.reason;
      if (std::ranges::count(uses, edge.name, &Use::name) == 0)
        uses.push_back({edge.name, edge.need, edge.answer.kind, reason, target});
      // A file that cannot be edited, and code that calls dlopen, go on asking for the name that they know.
      // A system library that the wheel lists is included so as not to be the system's, and needs a name of its own.
      const bool by_name = from == nullptr ? !(listed_.contains(target) && outside_.last(edge.name)) : from->vendor;
      if (from != nullptr) listed_.insert(target);
      if (target == nullptr || !target->bundled() || !by_name) continue;
      target->keeps_name = true;
      target->location = base_name(edge.name);
    }
    for (std::size_t node = 0; node < parts.size(); ++node) {
      if (parts[node] == nullptr) continue;
      if (load.library(0).facts().program) parts[node]->for_program = true;
      if (!load.plugin_above(node)) parts[node]->only_as_plugin = false;
    }
  }

  Closure finish() { return std::move(closure_); }

 private:
  Part& part_for(const resolve::LibraryPtr& library, Class kind, const std::string& asked) {
    const bool host = library->origin == resolve::Origin::host;
    Part*& part = known_[host ? real_path(library->location) : library->distribution + library->location];
    if (part == nullptr) {
      part = &closure_.parts.emplace_back(Part{library, kind, library->location});
      if (part->bundled()) part->location = asked;
      part->vendor = part->keeps_name = outside_.catalogue.vendor(part->file_name()) != nullptr;
    }
    return *part;
  }

  const resolve::Outside& outside_;
  Closure closure_;
  std::map<std::string, Part*> known_;
  std::set<const Part*> listed_;
  std::map<const Part*, std::string> reasons_;  ///< why each was first found, which says more than "already loaded"
};

/// The hash covers what the library will load too, so that two wheels share a name only if they may share the file.
std::string hashed_name(const Part& part, std::map<const Part*, Bytes>& hashes) {
  std::vector<const Part*> reached{&part};
  for (std::size_t i = 0; i < reached.size(); ++i) {
    for (const Use& use : reached[i]->uses) {
      if (use.part != nullptr && use.part->bundled()) add_once(reached, use.part);
    }
  }
  Hasher hasher;
  for (const Part* it : reached) {
    if (!hashes.contains(it)) hashes[it] = hash_of(it->library->member.item.content);
    hasher.update(hashes[it]);
  }
  const std::string hash = hex(reached.size() == 1 ? hashes[&part] : hasher.finish()).substr(0, 8);
  std::string name = base_name(real_path(part.library->location));
  return name.insert(std::min(name.find('.'), name.size()), "-" + hash);
}

}  // namespace

Closure find_closure(const resolve::Site& site, const resolve::Outside& outside, const Strings& include,
                     Classifier& classifier, const Context& context) {
  const resolve::LibraryPtr extra = includer(include, classifier, context.notes);
  resolve::Graph graph;
  do {
    graph = resolve::load_roots(site, outside.platform, context.catalogue, classifier);
    graph.loads.push_back(resolve::load(extra, outside.platform.libc, context.catalogue, classifier));
  } while (!review(graph, classifier, context));
  Collector collector(outside);
  for (const Load& load : graph.loads) collector.add(load, &load == &graph.loads.back());
  return collector.finish();
}

void place_bundled(Closure& closure, const std::string& directory, const Strings& keep_name) {
  std::map<const Part*, Bytes> hashes;
  for (Part& part : closure.parts) {
    if (!part.bundled()) continue;
    part.keeps_name = part.keeps_name || matches_any(keep_name, part.location);
    part.location = directory + "/" + (part.keeps_name ? part.location : hashed_name(part, hashes));
  }
}

}  // namespace wheelfix::plan
