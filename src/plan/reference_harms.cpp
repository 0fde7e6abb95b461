// What `who_names` finds for the files that a plan takes away.
#include "wheelfix/gpu/arch.hpp"
#include "wheelfix/plan/harms.hpp"
#include "wheelfix/python/names.hpp"
#include "wheelfix/resolve/references.hpp"
#include "wheelfix/tree/preloader.hpp"

namespace wheelfix::plan {
namespace {

using resolve::How;

/// The user has named the GPUs that must work, and so has given up the kernels of the others.
bool is_for_other_gpus(const std::string& name, const EditSteps& steps) {
  return std::ranges::any_of(
      steps, [&](const Edits& it) { return !it.keep_arch.empty() && !gpu::data_serves(name, it.keep_arch.gpus); });
}

/// A member that moves within a wheel may still be installed in the same place.
std::vector<resolve::InstalledFile> files_gone(const Comparison& change) {
  std::set<std::string> moved;
  for (const tree::FilePtr& file : change.result().files()) {
    if (!change.input().find(file->name())) moved.insert(change.result().location_of(file->name()));
  }
  std::vector<resolve::InstalledFile> gone;
  for (const resolve::Distribution& distribution : change.before.installation.distributions()) {
    for (const tree::FilePtr& file : distribution.files) {
      const resolve::InstalledFile it{&distribution, file};
      if (!change.result().find(it.name()) && !moved.contains(it.location()) && !python::is_bytecode(it.name()) &&
          !is_for_other_gpus(it.name(), change.steps))
        gone.push_back(it);
    }
  }
  return gone;
}

/// `bundle` goes on to supply what the loader wants, and writes the preloader anew.
bool will_be_mended(const resolve::Naming& naming, const tree::Preloader& preloader) {
  const auto is_it = [&](const Strings& places) { return contains(places, naming.file); };
  return naming.how == How::needed || naming.how == How::companion || has(naming.by, tree::kPreloadModule) ||
         (!naming.is_sure && std::ranges::any_of(preloader.libraries, is_it));
}

std::string_view taker(const Comparison& change) {
  if (std::ranges::any_of(change.steps, [](const Edits& it) { return !it.remove_files.empty(); }))
    return "`--remove-file`";
  return change.purpose == Purpose::bundle ? "`--link`" : "the edit";
}

Finding harm_of(const resolve::Naming& naming, const Comparison& change) {
  const std::string message = fmt::format("{} takes `{}`, which {}", taker(change), naming.file, naming.text());
  const bool is_by_file = change.result().find(naming.by) != nullptr;
  Finding finding = harm(Rule::reference, is_by_file ? naming.by : naming.file, message,
                         "keep the file, or pass `--force` if this is meant");
  finding.about({naming.file}).cause = std::to_string(static_cast<int>(naming.how));
  if (naming.how == How::companion) finding.about({base_name(naming.file)});
  if (naming.how == How::needed) {
    finding.about({naming.detail}).hint =
        fmt::format("add `--remove-needed {}`, or `--force` if it will come from elsewhere", naming.detail);
  }
  if (!naming.is_sure) {
    finding.severity = Severity::warning;
    finding.hint = "whatever uses that will fail; `wheelfix tree --why FILE` shows all that refers to a file";
  }
  return finding;
}

/// A requirement's files cannot be seen, so its name must stand for its package's.
void add_lost_requirements(const Comparison& change, Findings& harms) {
  std::set<std::string> lost;
  const wheel::Package& package = change.result().package();
  for (const std::string& text : change.input().package().metadata.all("Requires-Dist"))
    lost.insert(wheel::required_name(text));
  for (const std::string& text : package.metadata.all("Requires-Dist")) lost.erase(wheel::required_name(text));
  for (const std::string& name : lost) {
    const std::string module = replace_all(name, "-", "_");
    if (!change.after.installation.evidence(change.context.catalogue).imports_module(package.name(), module)) continue;
    harms.push_back(
        warning(Rule::reference,
                fmt::format("`--remove-requires` takes `{}`, and the wheel's code imports `{}`", name, module),
                "users will have to install it themselves")
            .about({name}));
  }
}

}  // namespace

Findings find_broken_references(const Comparison& change) {
  const Context& context = change.context;
  Findings harms;
  std::set<std::string> told;
  const tree::Preloader preloader = tree::read_preloader(change.input());
  for (const resolve::Naming& it :
       resolve::who_names(files_gone(change), change.after.installation, context.catalogue, context.workers)) {
    if (change.purpose == Purpose::bundle && will_be_mended(it, preloader)) continue;
    if (told.insert(it.file).second) harms.push_back(harm_of(it, change));
  }
  if (change.input().is_wheel()) add_lost_requirements(change, harms);
  return harms;
}

}  // namespace wheelfix::plan
