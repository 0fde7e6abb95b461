#include "wheelfix/bundle/opened_names.hpp"

#include "wheelfix/bundle/refusals.hpp"

namespace wheelfix::bundle {
namespace {

/// The libraries that will be renamed, under each name that stands for one: `libz.so.1.3`, `libz.so.1` and `libz.so`.
std::map<std::string, std::vector<ComponentId>> renamed_by_name(const Closure& closure, const Options& options) {
  std::map<std::string, std::vector<ComponentId>> renamed;
  for (ComponentId id = 0; id < closure.size(); ++id) {
    const Component& it = closure[id];
    if (!it.is_bundled() || it.is_variant || it.keeps_name(options)) continue;
    for (std::string name : {it.name, base_name(real_path(it.library->location))}) {
      for (; has(name, ".so"); name.erase(name.rfind('.'))) add_once(renamed[name], id);
    }
  }
  return renamed;
}

/// A name stands once among a file's strings if the file lists it. Any more, or another form, is likely for dlopen.
bool seems_to_open(const resolve::Library& user, const std::string& name) {
  return std::ranges::count(user.file->body().mentioned, name) != std::ranges::count(user.linkage().needed, name);
}

}  // namespace

Closure with_opened_names(Closure closure, const resolve::Installation& wheel, const resolve::Outside& outside,
                          const Options& options) {
  const auto renamed = renamed_by_name(closure, options);
  Strings taken;
  for (const Component& it : closure.components) extend(taken, it.fixed_names);
  for (ComponentId id = 0; id < closure.size() && !renamed.empty(); ++id) {
    Component& user = closure.components[id];
    if (user.is_linked()) continue;
    for (const std::string& name : user.library->file->body().mentioned) {
      const auto targets = renamed.find(name);
      if (targets == renamed.end() || contains(targets->second, id) || !seems_to_open(*user.library, name)) continue;
      // These find a library as they are: the machine's, or another of the wheel's.
      if (outside.after_wheel(name) || contains(taken, name) || !wheel.own_named(name).empty()) continue;
      if (targets->second.size() > 1) {
        const Finding ambiguous =
            warning(Rule::dlopen,
                    fmt::format("`{}` seems to dlopen `{}`, which may be any of {} bundled libraries",
                                user.library->name, name, targets->second.size()),
                    fmt::format("`--include {}` takes the one that has that name here", name));
        add_once(closure.findings, refuse_unless_forced(ambiguous, options));
        continue;
      }
      add_once(closure.components[targets->second.front()].opened_as, name);
      add_once(user.opens, targets->second.front());
    }
  }
  return closure;
}

}  // namespace wheelfix::bundle
