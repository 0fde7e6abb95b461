// Safety checks for removed files, stubbed libraries and wheel variants.
#include "plan/regressions.hpp"
#include "wheelfix/check/coverage.hpp"
#include "wheelfix/check/variant.hpp"
#include "wheelfix/elf/stub.hpp"
#include "wheelfix/gpu/arch.hpp"
#include "wheelfix/plan/apply_edits.hpp"
#include "wheelfix/plan/stubs.hpp"
#include "wheelfix/python/names.hpp"
#include "wheelfix/python/source.hpp"
#include "wheelfix/resolve/loader.hpp"
#include "wheelfix/resolve/references.hpp"
#include "wheelfix/tree/preloader.hpp"

namespace wheelfix::plan {

// What `find_references` finds for the files that a plan takes away.

namespace {

using resolve::ReferenceKind;

/// The user has named the GPUs that must work, and so has given up the kernels of the others.
bool is_for_other_gpus(const std::string& name, const EditSteps& steps) {
  return std::ranges::any_of(steps, [&](const Edits& edits) {
    return !edits.keep_arch.empty() && !gpu::data_serves(name, edits.keep_arch.gpus);
  });
}

/// A member that moves within a wheel may still be installed in the same place.
std::vector<resolve::InstalledFile> removed_files(const TreeChange& change) {
  std::set<std::string> moved;
  for (const tree::FilePtr& file : change.result().files()) {
    if (!change.input().find(file->name())) moved.insert(change.result().location_of(file->name()));
  }
  std::vector<resolve::InstalledFile> removed;
  for (const resolve::Distribution& distribution : change.before.installation.distributions()) {
    for (const tree::FilePtr& file : distribution.files) {
      const resolve::InstalledFile installed{&distribution, file};
      if (!change.result().find(installed.name()) && !moved.contains(installed.location()) &&
          !python::is_bytecode(installed.name()) && !is_for_other_gpus(installed.name(), change.steps))
        removed.push_back(installed);
    }
  }
  return removed;
}

/// `bundle` goes on to supply what the loader wants, and writes the preloader anew.
bool is_fixed_by_bundle(const resolve::FileReference& reference, const tree::Preloader& preloader) {
  const auto lists_file = [&](const Strings& places) { return contains(places, reference.file); };
  return reference.how == ReferenceKind::needed || reference.how == ReferenceKind::companion ||
         has(reference.by, tree::kPreloadModule) ||
         (!reference.is_certain && std::ranges::any_of(preloader.libraries, lists_file));
}

std::string_view taker(const TreeChange& change) {
  if (std::ranges::any_of(change.steps, [](const Edits& edits) { return !edits.remove_files.empty(); }))
    return "`--remove-file`";
  return change.purpose == Purpose::bundle ? "`--link`" : "the edit";
}

Finding broken_reference(const resolve::FileReference& reference, const TreeChange& change) {
  const std::string message = fmt::format("{} takes `{}`, which {}", taker(change), reference.file, reference.text());
  const bool is_by_file = change.result().find(reference.by) != nullptr;
  Finding finding = regression(Rule::reference, is_by_file ? reference.by : reference.file, message,
                               "keep the file, or pass `--force` if this is meant");
  finding.about({reference.file}).cause = std::to_string(static_cast<int>(reference.how));
  if (reference.how == ReferenceKind::companion) finding.about({base_name(reference.file)});
  if (reference.how == ReferenceKind::needed) {
    finding.about({reference.detail}).hints =
        fmt::format("add `--remove-needed {}`, or `--force` if it will come from elsewhere", reference.detail);
  }
  if (!reference.is_certain) {
    finding.severity = Severity::warning;
    finding.hints = "whatever uses that will fail; `wheelfix tree --why FILE` shows all that refers to a file";
  }
  return finding;
}

/// A requirement's files cannot be seen, so its name must stand for its package's.
void add_lost_requirements(const TreeChange& change, Findings& regressions) {
  std::set<std::string> lost;
  const wheel::Package& package = change.result().package();
  for (const std::string& text : change.input().package().metadata.all("Requires-Dist"))
    lost.insert(wheel::required_name(text));
  for (const std::string& text : package.metadata.all("Requires-Dist")) lost.erase(wheel::required_name(text));
  for (const std::string& name : lost) {
    const std::string module = replace_all(name, "-", "_");
    if (!change.after.installation.load_hints(change.context.catalogue).imports_module(package.name(), module))
      continue;
    regressions.push_back(
        warning(Rule::reference,
                fmt::format("`--remove-requires` takes `{}`, and the wheel's code imports `{}`", name, module),
                "users will have to install it themselves")
            .about({name}));
  }
}

void add_unscanned_sources(const tree::Tree& tree, Findings& regressions) {
  for (const tree::FilePtr& file : tree.files()) {
    if (!file->name().ends_with(".py") || file->size() <= python::kLargestSource) continue;
    regressions.push_back(warning(Rule::reference,
                                  fmt::format("cannot check whether `{}` uses the removed files: it is larger than {}",
                                              file->name(), format_size(python::kLargestSource)),
                                  "test that the module still imports")
                              .about({file->name()}));
  }
}

}  // namespace

Findings find_broken_references(const TreeChange& change) {
  const Context& context = change.context;
  Findings regressions;
  std::set<std::string> reported;
  const tree::Preloader preloader = tree::read_preloader(change.input());
  const std::vector<resolve::InstalledFile> removed = removed_files(change);
  if (!removed.empty()) add_unscanned_sources(change.result(), regressions);
  for (const resolve::FileReference& reference :
       resolve::find_references(removed, change.after.installation, context.catalogue, context.workers)) {
    if (change.purpose == Purpose::bundle && is_fixed_by_bundle(reference, preloader)) continue;
    if (reported.insert(reference.file).second) regressions.push_back(broken_reference(reference, change));
  }
  if (change.input().is_wheel()) add_lost_requirements(change, regressions);
  return regressions;
}

// What a stub takes away besides the calls that its maker has given up.

namespace {

std::map<std::string, Strings> by_file(const std::vector<SymbolUse>& uses) {
  std::map<std::string, Strings> symbols;
  for (const SymbolUse& use : uses) symbols[use.file].push_back(use.symbol);
  return symbols;
}

void add_symbol_regressions(const tree::File& original, const StubSymbols& symbols, Findings& regressions) {
  const std::string& name = original.name();
  const elf::ExportTable table = elf::list_exports(original.content());
  for (const auto& [user, data] : by_file(symbols.uses_of_data(name, table))) {
    regressions.push_back(regression(Rule::stub, user,
                                     fmt::format("`{}` uses data of `{}`, which a stub cannot give: {}", user, name,
                                                 format_list(data, 3)),
                                     "keep the library, or stub its user too")
                              .about_symbols(data));
  }
  for (const auto& [user, functions] : by_file(symbols.diverted_calls(name, table))) {
    regressions.push_back(
        warning(Rule::stub, fmt::format("`{}` calls {}, which the stub of `{}` leaves to another library", user,
                                        format_list(functions, 3), name))
            .about(functions));
  }
}

/// A part of a product may do its work with no call at all, as cuDNN's engines do.
void add_lost_companions(const std::vector<tree::FilePtr>& originals, const TreeChange& change, Findings& regressions) {
  for (const resolve::LibraryPtr& library : change.after.installation.own()) {
    for (const auto& [glob, need] : resolve::companion_patterns(*library, change.context.catalogue)) {
      if (need != resolve::Need::companion) continue;
      for (const tree::FilePtr& original : originals) {
        if (!matches(glob, base_name(original->name()))) continue;
        regressions.push_back(
            regression(Rule::stub, library->name,
                       fmt::format("`{}` opens `{}`, and cannot work with a stub", library->name, original->name()),
                       "keep the library, or stub both")
                .about({original->name()}));
      }
    }
  }
}

}  // namespace

Findings find_stub_regressions(const TreeChange& change) {
  std::vector<tree::FilePtr> originals;
  for (const resolve::LibraryPtr& library : change.after.installation.own()) {
    const tree::FilePtr before = change.input().find(library->name);
    if (elf::is_stub(library->elf_info()) && before && before->elf_info() && !elf::is_stub(*before->elf_info()))
      originals.push_back(before);
  }
  if (originals.empty()) return {};
  const StubSymbols symbols(change.after.installation, *change.after.best_guess.get(), {});
  Findings regressions;
  for (const tree::FilePtr& original : originals) {
    add_symbol_regressions(*original, symbols, regressions);
    // The catalogue's libraries are known to do nothing for others until they are called.
    if (change.context.catalogue.vendor(original->name()) == nullptr && elf::has_constructors(original->content())) {
      regressions.push_back({Rule::stub, Severity::warning, original->name(),
                             "its constructors no longer run when it is loaded",
                             "keep the library if it is there for those, as a plugin that registers itself is"});
    }
  }
  add_lost_companions(originals, change, regressions);
  return regressions;
}

// An installer sends GPUs to a variant by its claims alone, so an edit must leave those true.

namespace {

using Devices = std::vector<resolve::DeviceFile>;

Finding variant_regression(const std::string& what, const std::string& subject) {
  return regression(Rule::variant, "", "this is a wheel variant, and after the edit " + what,
                    "edit the plain wheel and make its variants again, or pass `--force`")
      .about({subject});
}

/// Pruning leaves every container in its place, if only as an empty one.
bool loses_code(const Devices& before, const Devices& after, const gpu::Arch& gpu) {
  return std::ranges::any_of(after, [&](const resolve::DeviceFile& now) {
    const auto was = std::ranges::find(before, now.name, &resolve::DeviceFile::name);
    return was != before.end() && check::Coverage(now.code, gpu).lacking > check::Coverage(was->code, gpu).lacking;
  });
}

}  // namespace

Findings find_variant_regressions(const Plan& plan, const EditSteps& steps, const Context& context) {
  const std::optional<wheel::Variant> variant = check::variant_of(plan.input());
  if (!variant) return {};
  if (!check::variant_of(plan.result())) return {variant_regression("it would have no `variant.json`", "variant.json")};
  Findings regressions;
  const std::string name = base_name(plan.input().path());
  if (file_name_with_label(name, local_label_of(steps)) != name)
    regressions.push_back(variant_regression("its version would not be that of the index's file", "version"));

  const Devices before = resolve::read_device_files(plan.input().files(), context.workers);
  const Devices after = resolve::read_device_files(plan.result().files(), context.workers);
  const Findings known = check::find_false_claims(*variant, plan.input(), before, context.catalogue);
  for (const Finding& finding : check::find_false_claims(*variant, plan.result(), after, context.catalogue)) {
    if (!contains(known, finding)) regressions.push_back(variant_regression(finding.message, finding.subjects.at(0)));
  }
  for (const gpu::Arch& claimed : gpu::parse_archs(variant->gpus())) {
    const gpu::Archs sent = check::gpus_sent_to(claimed.number);
    const auto lost =
        std::ranges::find_if(sent, [&](const gpu::Arch& arch) { return loses_code(before, after, arch); });
    if (lost != sent.end())
      regressions.push_back(variant_regression(fmt::format("it would lack code for `{}`", lost->name()), lost->name()));
  }
  return regressions;
}

}  // namespace wheelfix::plan
