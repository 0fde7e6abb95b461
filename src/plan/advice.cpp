#include "wheelfix/plan/advice.hpp"

namespace wheelfix::plan {
namespace {

using resolve::Class;

void of_exclusions(const std::vector<Use>& uses, const Strings& excluded, Notes& notes) {
  Strings names;
  for (const Use& use : uses) add_once(names, use.name);
  for (const std::string& glob : excluded) {
    const auto caught = [&](const Use& use) {
      return matches(glob, use.name) || use.reason == resolve::excluded_by(glob).reason;
    };
    if (std::ranges::any_of(uses, caught)) continue;
    const Strings near = near_misses(replace_all(glob, "*", ""), names);
    notes.push_back({fmt::format("`--exclude {}` matches nothing", glob),
                     near.empty() ? "" : fmt::format("did you mean {}?", listed(near))});
  }
}

void of_idle_options(const std::vector<Use>& uses, const BundleOptions& options, Notes& notes) {
  for (const std::string& glob : options.keep_name) {
    if (std::ranges::none_of(uses, [&](const Use& use) { return matches(glob, base_name(use.name)); }))
      notes.push_back({fmt::format("`--keep-name {}` matches nothing", glob)});
  }
  const auto from_elsewhere = [](const Use& use) {
    return use.kind == Class::vendor && use.need == resolve::Need::needed && !use.reason.starts_with("--from");
  };
  if (const auto stray = std::ranges::find_if(uses, from_elsewhere);
      stray != uses.end() && !options.from.empty() && !stray->reason.starts_with("beside")) {
    notes.push_back(
        {fmt::format("`{}` is not under `--from`, and was taken from `{}`", stray->name, stray->part->library->name()),
         "`--from` names the directory of the libraries themselves, such as a toolkit's `lib64`"});
  }
  for (const std::string& target : options.link) {
    // Only a wheel's name tells which distribution it is.
    const std::string name =
        wheel::normalise(wheel::FileName::parse(base_name(target)).value_or(wheel::FileName{}).name);
    const auto supplied = [&](const Use& use) {
      return use.kind == Class::linked && (name.empty() || use.part->library->distribution == name);
    };
    if (std::ranges::none_of(uses, supplied))
      notes.push_back({fmt::format("`--link {}` supplies nothing that the wheel needs", target),
                       "`--include` links a library that is opened by name"});
  }
}

void of_host_libraries(const Closure& closure, const gpu::Catalogue& catalogue, Notes& notes) {
  std::set<std::string> told;
  for (const Part& part : closure.parts) {
    for (const Use& use : part.kind == Class::linked || part.only_as_plugin ? std::vector<Use>{} : part.uses) {
      const bool stays = use.kind == Class::host || (use.kind == Class::interpreter && part.for_program);
      if (!stays || !told.insert(use.name).second) continue;
      std::string hint =
          fmt::format("`--exclude {0}` says that this is meant, and `--include {0}` bundles it", use.name);
      if (const auto suppliers = catalogue.suppliers(use.name); !suppliers.empty())
        hint += fmt::format("; `--link {}` requires its wheel", suppliers[0]->group);
      notes.push_back({fmt::format("`{}` stays outside the wheel, so `{}` needs it on the user's machine", use.name,
                                   part.file_name()),
                       hint});
    }
  }
}

void of_second_copies(const resolve::Contents& contents, const Closure& closure, const resolve::Outside& outside,
                      Notes& notes) {
  if (std::ranges::count(closure.parts, Class::vendor, &Part::kind) == 0) return;
  for (const wheel::Requirement& requirement : contents.package.requirements(outside.platform.arch)) {
    if (resolve::supplied_by(requirement, outside.catalogue).empty()) continue;
    notes.push_back({fmt::format("it bundles vendor libraries and also requires {}; whichever copy loads first will "
                                 "serve the whole process",
                                 requirement.name),
                     "pass `--link nvidia` to share one copy"});
    return;
  }
}

void of_mentions(const Closure& closure, const std::vector<Use>& uses, const resolve::Outside& outside, Notes& notes) {
  const auto stem = [](const std::string& name) {
    return gpu::unhashed(name).substr(0, gpu::unhashed(name).find(".so"));
  };
  std::set<std::string> known;
  for (const Use& use : uses) known.insert(stem(base_name(use.name)));
  for (const Part& part : closure.parts)
    known.insert({stem(part.file_name()), stem(part.library->linkage().soname.value_or(""))});
  for (const std::string& library : outside.policy ? outside.policy->libraries : Strings{}) known.insert(stem(library));
  for (const Part& part : closure.parts) {
    Strings names = part.vendor ? Strings{} : part.library->member.mentioned;
    std::erase_if(names, [&](const std::string& name) {
      return known.contains(stem(name)) || outside.first(name) || outside.last(name);
    });
    for (const std::string& name : names) known.insert(stem(name));
    if (!names.empty())
      notes.push_back(
          {"", fmt::format("`{}` names {}, which it may dlopen; `--include` bundles or links such a library",
                           part.library->name(), listed(names))});
  }
}

}  // namespace

void advise(const resolve::Contents& contents, const Closure& closure, const resolve::Outside& outside,
            const BundleOptions& options, Notes& notes) {
  std::vector<Use> uses = closure.included;
  for (const Part& part : closure.parts) extend(uses, part.uses);
  of_exclusions(uses, outside.excluded, notes);
  of_idle_options(uses, options, notes);
  of_host_libraries(closure, outside.catalogue, notes);
  of_second_copies(contents, closure, outside, notes);
  of_mentions(closure, uses, outside, notes);
}

}  // namespace wheelfix::plan
