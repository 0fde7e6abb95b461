#include "wheelfix/plan/retag.hpp"

#include "wheelfix/resolve/verdict.hpp"

namespace wheelfix::plan {
namespace {

Error out_of_reach(const std::string& tag, const std::vector<resolve::Breach>& breaches) {
  constexpr std::size_t kMostShown = 8;
  Error error = refused("it cannot have the tag `{}`", tag).with_hint(breaches.front().hint());
  for (std::size_t i = 0; i < std::min(breaches.size(), kMostShown); ++i) {
    const resolve::Breach& breach = breaches[i];
    error = error.with_detail(breach.text() + (breach.chain == breach.file ? "" : " (" + breach.chain + ")"));
  }
  return error;
}

}  // namespace

std::optional<policy::Policy> target_policy(const resolve::Contents& contents, const BundleOptions& options) {
  const policy::Platform platform = contents.platform(options.plat);
  std::optional<policy::Policy> target = policy::policy_for(options.plat);

  const resolve::Member* other = nullptr;
  for (const resolve::Member& member : contents.members) {
    if (member.facts && policy::belongs(*member.facts, platform)) return target;
    if (member.facts) other = &member;
  }
  if (other == nullptr) throw refused("it has no ELF file that can be read");
  const policy::Platform found = policy::platform_of(*other->facts);
  throw refused("none of its files is for {} with {}: `{}` is for {} with {}", platform.arch, name_of(platform.libc),
                other->name(), found.arch, name_of(found.libc))
      .with_hint("give the right tag with `--plat`");
}

void retag(wheel::Package& package, const resolve::Graph& graph, const std::optional<policy::Policy>& target,
           const BundleOptions& options, Notes& notes) {
  const bool check_isa = !options.disable_isa_check;
  if (const auto broken = target ? resolve::breaches(graph, *target, check_isa) : std::vector<resolve::Breach>{};
      target && !broken.empty())
    throw out_of_reach(target->tag, broken);
  if (options.no_update_tags) return;

  wheel::FileName name = package.proper_name();
  Strings claimed{options.plat};
  extend(claimed, name.platforms);
  const resolve::Verdict verdict = resolve::judge_tag(graph, claimed, check_isa);
  std::set<std::string> tags;
  const auto add = [&](const policy::Policy& policy) { tags.insert({policy.tag, policy.alias}); };
  if (options.plat.starts_with("linux_")) {
    tags = {options.plat};
  } else if (!verdict.best && !target) {
    if (!verdict.obstacles.empty()) throw out_of_reach(verdict.next, verdict.obstacles);
    throw refused("there is no policy for {}", graph.platform.arch).with_hint("pass `--no-update-tags`");
  }
  if (target) add(*target);
  if (verdict.best && (!options.only_plat || tags.empty())) add(*verdict.best);
  for (const std::string& tag : name.platforms) {
    const std::optional<policy::Policy> old = policy::policy_for(tag);
    if (!old || tags.contains(tag)) continue;
    if (old->parsed.libc == graph.platform.libc && old->parsed.arch == graph.platform.arch &&
        resolve::breaches(graph, *old, check_isa).empty()) {
      tags.insert(tag);
    } else {
      notes.push_back({fmt::format("dropped the tag `{}`, which is not true of it", tag)});
    }
  }
  tags.erase("");
  if (const Strings platforms(tags.begin(), tags.end()); platforms != name.platforms) {
    name.platforms = platforms;
    package.wheel.set("Tag", name.tags());
  }
  if (lower(package.wheel.get("Root-Is-Purelib")) == "true") package.wheel.set("Root-Is-Purelib", {"false"});
}

}  // namespace wheelfix::plan
