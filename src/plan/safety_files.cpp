// Safety checks for removed files, stubbed libraries and wheel variants.
#include "plan/regressions.hpp"
#include "wheelfix/check/coverage.hpp"
#include "wheelfix/check/variant.hpp"
#include "wheelfix/elf/stub.hpp"
#include "wheelfix/gpu/arch.hpp"
#include "wheelfix/plan/stubs.hpp"
#include "wheelfix/python/names.hpp"
#include "wheelfix/python/source.hpp"
#include "wheelfix/resolve/loader.hpp"
#include "wheelfix/resolve/references.hpp"
#include "wheelfix/tree/preloader.hpp"
#include "wheelfix/wheel/layout.hpp"

namespace wheelfix::plan {

// The checks for references to the files that a plan removes.

namespace {

using resolve::ReferenceKind;

/// Returns true for kernel data that `--keep-arch` excludes. The user has chosen to lose it.
bool is_for_other_gpus(const std::string& name, const EditSteps& steps) {
  return std::ranges::any_of(steps, [&](const Edits& edits) {
    return !edits.keep_arch.empty() && !gpu::data_matches_gpus(name, edits.keep_arch.gpus);
  });
}

/// Returns the files that are no longer installed. A file that moves within a wheel may keep its installed path.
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

/// Returns true if `bundle` will fix the reference, by providing the library or regenerating the preloader.
bool is_fixed_by_bundle(const resolve::FileReference& reference, const tree::Preloader& preloader) {
  const auto lists_file = [&](const Strings& places) { return contains(places, reference.file); };
  return reference.how == ReferenceKind::needed || reference.how == ReferenceKind::companion ||
         has(reference.by, tree::kPreloadModule) ||
         (!reference.is_certain && std::ranges::any_of(preloader.libraries, lists_file));
}

/// `verb` is "removing" or "moving".
std::string removal_message(const resolve::FileReference& reference, std::string_view verb) {
  const std::string& file = reference.file;
  if (reference.how == ReferenceKind::by_python)
    return fmt::format("{} `{}` may change how Python starts or finds entry points", verb, file);
  if (reference.how == ReferenceKind::by_users)
    return fmt::format("{} `{}` may break code that runs `import {}`", verb, file, reference.detail);
  if (!reference.is_certain) return fmt::format("{} `{}` may break `{}`", verb, file, reference.by);
  const bool is_on_import = reference.how == ReferenceKind::import || reference.how == ReferenceKind::opened;
  if (is_on_import && !reference.detail.empty())
    return fmt::format("{} `{}` would make `import {}` fail", verb, file, reference.detail);
  return fmt::format("{} `{}` would break `{}`", verb, file, reference.by);
}

/// Returns true if the file moves, and this check has nothing to say about the reference to it.
bool survives_move(const resolve::FileReference& reference, const TreeChange& change) {
  const std::string target = change.moved_to(reference.file);
  if (target.empty()) return false;
  if (reference.how == ReferenceKind::needed) return true;  // the load checks find out whether it still resolves
  const auto module_of = [&](const std::string& name) {
    return python::module_name_of(wheel::shown(change.input().location_of(name)));
  };
  const bool is_by_module_name = contains(std::array{ReferenceKind::import, ReferenceKind::computed_import,
                                                     ReferenceKind::entry_point, ReferenceKind::by_users},
                                          reference.how);
  return is_by_module_name && module_of(target) == module_of(reference.file);
}

/// Returns the note that says how the removed file is used, or "" if the message says it all.
std::string removal_reason(const resolve::FileReference& reference) {
  const std::string& by = reference.by;
  switch (reference.how) {
    case ReferenceKind::needed:
      return fmt::format("`{}` has a DT_NEEDED entry for `{}`", by, reference.detail);
    case ReferenceKind::companion:
      return reference.is_certain ? fmt::format("`{}` loads the library with dlopen", by)
                                  : fmt::format("`{}` may load the library with dlopen", by);
    case ReferenceKind::loaded_on_import:
      return fmt::format("importing `{}` loads the library", by);
    case ReferenceKind::entry_point:
      return fmt::format("the entry point `{}` in `{}` refers to the module", reference.detail, by);
    case ReferenceKind::import:
      return fmt::format("`{}` imports the module", by);
    case ReferenceKind::read:
      return fmt::format("`{}` reads the file at import time", by);
    case ReferenceKind::opened:
      return fmt::format("`{}` loads the library with ctypes", by);
    case ReferenceKind::data:
      return fmt::format("`{}` reads the file at run time", by);
    case ReferenceKind::python_string:
    case ReferenceKind::elf_string:
      return fmt::format("this is a guess: a string in `{}` contains the file's name", by);
    case ReferenceKind::directory_string:
      return fmt::format("this is a guess: a string in `{}` contains the directory name `{}`", by, reference.detail);
    case ReferenceKind::computed_import:
      return fmt::format("`{}` imports modules by names that are computed at run time", by);
    case ReferenceKind::by_python:
    case ReferenceKind::by_users:
      break;
  }
  return "";
}

/// Returns true if `slim --drop` removed the file.
bool is_dropped(const std::string& name, const EditSteps& steps) {
  return std::ranges::any_of(
      steps, [&](const Edits& edits) { return edits.dropped_files && edits.dropped_files->contains(name); });
}

bool uses_remove_file(const EditSteps& steps) {
  return std::ranges::any_of(steps, [](const Edits& edits) { return !edits.remove_files.empty(); });
}

Hints removal_hints(const resolve::FileReference& reference, const EditSteps& steps) {
  if (!reference.is_certain) {
    return {"test the code that may use the file",
            "to list the references to a file, run `wheelfix tree --why FILE` on the unmodified input"};
  }
  if (reference.how == ReferenceKind::needed) return hints_for_removed_dependency(reference.detail);
  Hints hints;
  if (is_dropped(reference.file, steps)) {
    hints.add(fmt::format("to keep the file, pass `--keep {}`", shell_word(reference.file)));
  } else if (uses_remove_file(steps)) {
    hints.add("to keep the file, change the `--remove-file` pattern");
  }
  hints.add("pass `--force` to remove the file anyway");
  return hints;
}

Finding broken_reference(const resolve::FileReference& reference, const TreeChange& change) {
  const bool is_by_file = change.result().find(reference.by) != nullptr;
  const std::string target = change.moved_to(reference.file);
  Finding finding = regression(Rule::reference, is_by_file ? reference.by : reference.file,
                               removal_message(reference, target.empty() ? "removing" : "moving"),
                               removal_hints(reference, change.steps));
  finding.with_note(removal_reason(reference));
  if (!target.empty() && reference.is_certain)
    finding.hints = {"also move the file that refers to it, or replace that file with `--add-file`", kForceHint};
  if (change.purpose == Purpose::bundle && target.empty() && !uses_remove_file(change.steps))
    finding.with_note("`--link` removes the file from the wheel");
  finding.about({reference.file}).cause = std::to_string(static_cast<int>(reference.how));
  if (is_by_file) finding.library = reference.file;
  if (reference.how == ReferenceKind::companion) finding.about({base_name(reference.file)});
  if (reference.how == ReferenceKind::needed) finding.about({reference.detail});
  if (!reference.is_certain) finding.severity = Severity::warning;
  // The user asked for this kind of file to be removed, and a `dropped` note already says what stops working.
  if (reference.how == ReferenceKind::directory_string && is_dropped(reference.file, change.steps)) {
    finding.severity = Severity::note;
    finding.only_if_verbose().cause = "dropped directory";
  }
  return finding;
}

/// Warns of removed requirements that the wheel imports. A requirement's files are not available, so its import name is
/// assumed to be its project name.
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
                fmt::format("`--remove-requires` removes `{}`, but the wheel's code imports `{}`", name, module),
                fmt::format("tell users to install `{}` separately", name))
            .about({name}));
  }
}

void add_unscanned_sources(const tree::Tree& tree, Findings& regressions) {
  for (const tree::FilePtr& file : tree.files()) {
    if (!file->name().ends_with(".py") || file->size() <= python::kLargestSource) continue;
    regressions.push_back(
        warning(Rule::reference,
                fmt::format("cannot check whether `{}` uses the removed files: the source is larger than {}",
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
    if (survives_move(reference, change)) continue;
    if (reported.insert(reference.file).second) regressions.push_back(broken_reference(reference, change));
  }
  if (change.input().is_wheel()) add_lost_requirements(change, regressions);
  return regressions;
}

// The checks for what a stub breaks, other than the calls that the user has chosen to lose.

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
                                     fmt::format("stubbing `{}` would break `{}`, which uses its variables: {}", name,
                                                 user, format_list(data, 3)),
                                     {"keep the library", fmt::format("stub `{}` too", user)})
                              .with_note("a stub defines only functions")
                              .about_symbols(data));
  }
  for (const auto& [user, functions] : by_file(symbols.diverted_calls(name, table))) {
    regressions.push_back(warning(Rule::stub,
                                  fmt::format("after stubbing `{}`, calls from `{}` will go to another library: {}",
                                              name, user, format_list(functions, 3)),
                                  "check that the other library's functions are equivalent")
                              .with_note("a stub omits the functions that another loaded library also defines")
                              .about(functions));
  }
}

/// Reports stubs of libraries that another library opens with dlopen. Such a library may be used with no call to its
/// exports, as cuDNN's engines are.
void add_lost_companions(const std::vector<tree::FilePtr>& originals, const TreeChange& change, Findings& regressions) {
  for (const resolve::LibraryPtr& library : change.after.installation.own()) {
    for (const auto& [glob, need] : resolve::companion_patterns(*library, change.context.catalogue)) {
      if (need != resolve::Need::companion) continue;
      for (const tree::FilePtr& original : originals) {
        if (!matches(glob, base_name(original->name()))) continue;
        regressions.push_back(regression(Rule::stub, library->name,
                                         fmt::format("stubbing `{}` would break `{}`", original->name(), library->name),
                                         {"keep the library", fmt::format("stub `{}` too", library->name)})
                                  .with_note(fmt::format(
                                      "`{}` loads the library with dlopen, and cannot work with a stub", library->name))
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
    // The constructors of the catalogue's libraries are known to have no effect on other libraries.
    if (change.context.catalogue.vendor(original->name()) == nullptr && elf::has_constructors(original->content())) {
      regressions.push_back(
          {Rule::stub, Severity::warning, original->name(), "the stub does not run the original library's constructors",
           "do not stub the library if its constructors matter, as in a plugin that registers itself"});
    }
  }
  add_lost_companions(originals, change, regressions);
  return regressions;
}

// Installers select a variant only by its declared properties, so those must still hold after an edit.

namespace {

using Devices = std::vector<resolve::DeviceFile>;

/// Returns true if more fatbins have no code for `gpu` after the edit. The counts are comparable because pruning never
/// removes a fatbin, even if it becomes empty.
bool loses_code(const Devices& before, const Devices& after, const gpu::Arch& gpu) {
  return std::ranges::any_of(after, [&](const resolve::DeviceFile& now) {
    const auto was = std::ranges::find(before, now.name, &resolve::DeviceFile::name);
    return was != before.end() &&
           check::Coverage(now.code, gpu).unsupported > check::Coverage(was->code, gpu).unsupported;
  });
}

}  // namespace

Finding variant_regression(const std::string& message, const std::string& subject) {
  return regression(Rule::variant, "", message,
                    {"edit the original wheel instead, and then run `wheelfix variants` on the result", kForceHint})
      .about({subject});
}

Findings find_variant_regressions(const Plan& plan, const Context& context) {
  const std::optional<wheel::Variant> variant = check::variant_of(plan.input());
  if (!variant) return {};
  if (!check::variant_of(plan.result()))
    return {variant_regression("the edit would remove `variant.json` from this wheel variant", "variant.json")};
  Findings regressions;
  const Devices before = resolve::read_device_files(plan.input().files(), context.workers);
  const Devices after = resolve::read_device_files(plan.result().files(), context.workers);
  const Findings known = check::find_unsupported_properties(*variant, plan.input(), before, context.catalogue);
  for (const Finding& finding : check::find_unsupported_properties(*variant, plan.result(), after, context.catalogue)) {
    if (contains(known, finding)) continue;
    const std::string message = fmt::format("the edit would invalidate this wheel variant: {}", finding.message);
    regressions.emplace_back(variant_regression(message, finding.subjects.at(0))).notes = finding.notes;
  }
  for (const gpu::Arch& claimed : gpu::parse_archs(variant->gpus())) {
    const gpu::Archs sent = check::gpus_selecting(claimed.number);
    const auto lost =
        std::ranges::find_if(sent, [&](const gpu::Arch& arch) { return loses_code(before, after, arch); });
    if (lost != sent.end())
      regressions.push_back(variant_regression(
          fmt::format("the edit would remove code that this wheel variant needs for `{}`", lost->name()),
          lost->name()));
  }
  return regressions;
}

}  // namespace wheelfix::plan
