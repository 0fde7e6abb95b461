// Rules on whether Python can import a package and its extension modules.
#include "check/rules.hpp"
#include "wheelfix/check/causes.hpp"
#include "wheelfix/io/toml.hpp"
#include "wheelfix/policy/exports.hpp"
#include "wheelfix/python/names.hpp"
#include "wheelfix/python/tokenizer.hpp"
#include "wheelfix/resolve/platforms.hpp"
#include "wheelfix/wheel/layout.hpp"
#include "wheelfix/wheel/package.hpp"
#include "wheelfix/wheel/requirement.hpp"

namespace wheelfix::check {
namespace {

using python::ExtensionName;

struct ModuleFile {
  tree::FilePtr file;
  ExtensionName name;
};

bool matches_platform(const ExtensionName& name, const policy::Platform& platform) {
  static const std::map<std::string, std::string> kCpus{
      {"i686", "i386"}, {"armv7l", "arm"}, {"armv6l", "arm"}, {"ppc64le", "powerpc64le"}, {"ppc64", "powerpc64"}};
  if (name.triplet.empty() || platform.arch.empty()) return true;
  const std::string cpu = kCpus.contains(platform.arch) ? kCpus.at(platform.arch) : platform.arch;
  return name.triplet.starts_with(cpu + "-linux");
}

void check_contents(const RuleContext& context, const ModuleFile& build, Report& report) {
  const tree::File& file = *build.file;
  if (!file.elf_info()) {
    report.error(file.name(), "invalid extension module: not an ELF shared library", "rebuild the wheel")
        .with_note("the file may be a Git LFS pointer, or the output of an unfinished build")
        .of_kind("not-elf");
    return;
  }
  // A file with no init function is a plain library. Build tools often give those an extension module's suffix.
  const Strings& modules = file.elf_info()->modules;
  const std::string wanted = python::init_name_of(file.name());
  if (modules.empty() || contains(modules, wanted) || file.elf_info()->exports.provides("PyInit_" + wanted)) return;
  // A package may contain several builds of one module, and choose one by path.
  const auto is_imported_by_path = [&](const std::string& module) {
    return context.load_hints().imports_by_path(context.package().name(), module);
  };
  if (std::ranges::any_of(modules, is_imported_by_path)) return;
  report
      .error(file.name(),
             fmt::format("module init function `PyInit_{}` not found: the file defines `PyInit_{}`", wanted,
                         modules.front()),
             "give the file the same name as the module that it defines")
      .about({"PyInit_" + wanted});
}

/// Checks the problems that only an installed module can have: it is for another platform, or a leftover file shadows
/// it.
void check_installed(const RuleContext& context, const tree::FilePtr& file, Report& report) {
  const resolve::Distribution& distribution = *context.distribution;
  const std::string module = python::module_name_of(distribution.path_of(file->name()));
  const std::optional<resolve::InstalledFile> imported =
      context.installation.modules().imported_for(module, context.options.python);
  if (!imported) return;
  const policy::Platform& python_platform = context.graph.platform();
  if (imported->file == file && !resolve::is_for_platform(*file, python_platform)) {
    const policy::Platform file_platform = resolve::platform_of(*file);
    report
        .error(file->name(),
               fmt::format("incompatible platform: the module is built for {} with {}, but Python for {} with {}",
                           file_platform.arch, name_of(file_platform.libc), python_platform.arch,
                           name_of(python_platform.libc)),
               "reinstall the package on this system")
        .about({file_platform.arch});
  }
  const bool is_hidden = imported->file != file && imported->distribution->site == distribution.site;
  if (is_hidden && imported->distribution->is_unrecorded(imported->name()) &&
      !distribution.is_unrecorded(file->name())) {
    report
        .warning(imported->name(), fmt::format("this file shadows the installed module `{}`", file->name()),
                 fmt::format("`rm {}`, to delete the file", shell_word(imported->location())))
        .with_note("no package's RECORD lists the file; an earlier install may have left it")
        .about({file->name()});
  }
}

/// Returns the ABI tags of the Pythons that must be able to import the distribution's modules.
Strings required_abi_tags(const RuleContext& context) {
  if (context.is_installed() || !context.options.python.empty()) return split(context.options.python, " ");
  const wheel::FileName tags = context.package().claimed_name();
  const bool names_versions = std::ranges::all_of(tags.pythons, [](const auto& tag) { return tag.starts_with("cp"); });
  return contains(tags.abis, "none") && names_versions ? tags.pythons : tags.abis;
}

/// Returns the ABI tag of the oldest Python that `abi_tag` covers: "cp39" for `cp39-abi3`. Later versions accept every
/// stable suffix that this one does.
std::string first_python_of(const RuleContext& context, const std::string& abi_tag) {
  if (abi_tag.starts_with("cp")) return abi_tag;
  for (const wheel::Python& python : wheel::pythons_of(context.package())) {
    if (python.is_free_threaded == (abi_tag == "abi3t")) return python.abi();
  }
  return "";
}

bool has_only_export_hook(const ModuleFile& build) {
  const std::string name = python::init_name_of(build.file->name());
  const elf::Exports& exports = build.file->elf_info()->exports;
  return exports.provides("PyModExport_" + name) && !exports.provides("PyInit_" + name);
}

/// Describes the Pythons that can import this build, for use in a message.
std::string importers_of(const ModuleFile& build) {
  if (build.name.is_version_specific()) return fmt::format("`{}`", build.name.abi);
  if (build.name.abi == "abi3" && build.name.triplet.empty()) return "a Python with the GIL";
  return build.name.abi == "abi3" ? "Python 3.15 and later with the GIL" : "Python 3.15 and later";
}

void check_abi_tag(const RuleContext& context, const std::vector<ModuleFile>& builds, const std::string& abi_tag,
                   Report& report) {
  const bool is_open_ended = abi_tag == "abi3" || abi_tag == "abi3t" || abi_tag == "none";
  const std::string python = first_python_of(context, abi_tag);
  if ((!is_open_ended && !abi_tag.starts_with("cp")) || python.empty()) return;
  const std::string tag =
      is_open_ended && abi_tag != "none" ? python.substr(0, python.find('t')) + "-" + abi_tag : abi_tag;
  Strings importers;
  for (const ModuleFile& build : builds) {
    add_once(importers, importers_of(build));
    if (!build.name.is_importable_by(python) || (is_open_ended && build.name.is_version_specific())) continue;
    if (!has_only_export_hook(build) || python::calls_export_hook(python)) return;
    const std::string message =
        context.is_installed() ? fmt::format("this Python (`{}`) cannot import the module: no `PyInit_` function", tag)
                               : fmt::format("incompatible with the wheel's tag `{}`: no `PyInit_` function", tag);
    report
        .error(build.file->name(), message,
               {"define a `PyInit_` function too", "tag the wheel for Python 3.15 and later"})
        .with_note("the module defines only `PyModExport_`, which Python calls only from version 3.15 on")
        .about({abi_tag});
    return;
  }
  // A wheel may contain one build for each Python version that it supports, and limit the versions with
  // Requires-Python.
  const bool is_deliberate = abi_tag == "none" || (is_open_ended && importers.size() > 1);
  const bool is_stable =
      std::ranges::none_of(builds, [](const ModuleFile& build) { return build.name.is_version_specific(); });
  const std::string stable_name = builds.front().name.stem + (python.ends_with('t') ? ".abi3t.so" : ".abi3.so");
  const std::string message =
      context.is_installed()
          ? fmt::format("only {} can import this module, but this Python is `{}`", join(importers, ", "), tag)
          : fmt::format("only {} can import this module, but the wheel is tagged `{}`", join(importers, ", "), tag);
  const Hints hints = is_stable ? Hints{fmt::format("build the module as `{}`", stable_name),
                                        "tag the wheel for the Python versions that accept the module's suffix"}
                                : Hints{"tag the wheel for the Python version that the module was built with",
                                        "alternatively, build the module for the stable ABI"};
  report.add(is_deliberate ? Severity::warning : Severity::error, builds.front().file->name(), message, hints)
      .about({abi_tag});
}

/// Checks that Python recognises the suffix of a module. `builds` are all the files for that module.
void check_suffixes(const RuleContext& context, const std::vector<ModuleFile>& builds, const Strings& abi_tags,
                    Report& report) {
  const policy::Platform& platform = context.graph.platform();
  const std::string& file = builds.front().file->name();
  std::vector<ModuleFile> suitable = builds;
  std::erase_if(suitable, [&](const ModuleFile& build) { return !matches_platform(build.name, platform); });
  if (suitable.empty()) {
    report
        .error(file, fmt::format("Python on {} will not import this extension module", platform.arch),
               "when cross-compiling, use the target Python's `EXT_SUFFIX`")
        .with_note(fmt::format("the file's suffix is for another platform, `{}`", builds.front().name.triplet))
        .of_kind("suffix-platform");
    return;
  }
  for (const std::string& abi_tag : abi_tags) check_abi_tag(context, suitable, abi_tag, report);
  const auto is_for_glibc = [](const ModuleFile& build) {
    return has(build.name.triplet, "linux-gnu") && build.name.abi >= "cp311" && build.name.abi.size() > 4;
  };
  if (platform.libc == policy::Libc::musl && std::ranges::all_of(builds, is_for_glibc))
    report
        .warning(file, "Python on musl may not import this extension module", "build the module with a Python for musl")
        .with_note("the file's suffix has `gnu`, but current Pythons for musl expect `musl` there")
        .of_kind("suffix-libc");
}

std::optional<wheel::Version> abi3_floor(const wheel::FileName& tags) {
  std::optional<wheel::Version> floor;
  for (const std::string& python : tags.pythons) {
    const auto version = python.starts_with("cp3") ? wheel::Version::parse("3." + python.substr(3)) : std::nullopt;
    if (version && (!floor || version < floor)) floor = version;
  }
  return contains(tags.abis, "abi3") || contains(tags.abis, "abi3t") ? floor : std::nullopt;
}

/// Finds symbols that look like Python's but come from another library. PySide, for example, defines the functions that
/// the stable ABI leaves out.
class Lookalikes {
 public:
  explicit Lookalikes(const RuleContext& context) {
    for (const resolve::LibraryPtr& library : context.distribution->libraries) libraries_.insert(library.get());
    const auto add = [&](const resolve::Load& load, const resolve::Edge& edge) {
      if (edge.has_target()) libraries_.insert(&load.library(edge.to));
      if (edge.is_missing() || edge.kind() == resolve::DependencyKind::excluded)
        with_unavailable_dependency_.insert(edge.dependency->by.get());
    };
    if (!context.is_installed()) context.for_each_dependency(add);
    for (const resolve::Load* load : context.loads) {
      for (const resolve::Edge& edge : load->edges) add(*load, edge);
    }
  }

  [[nodiscard]] bool may_define(const std::string& symbol, const resolve::Library& dependent) const {
    const auto defines = [&](const resolve::Library* library) { return library->elf_info().exports.provides(symbol); };
    return std::ranges::any_of(libraries_, defines) ||
           (with_unavailable_dependency_.contains(&dependent) && !policy::any_python_exports(symbol));
  }

 private:
  std::set<const resolve::Library*> libraries_;
  /// The files that depend on a missing or excluded library.
  std::set<const resolve::Library*> with_unavailable_dependency_;
};

}  // namespace

void check_module(const RuleContext& context, Report& report) {
  const auto is_linux = [](const std::string& tag) { return has(tag, "linux"); };
  if (!context.is_installed() && std::ranges::none_of(context.package().claimed_name().platforms, is_linux)) return;
  std::map<std::string, std::vector<ModuleFile>> modules;
  for (const tree::FilePtr& file : context.distribution->files) {
    const std::optional<ExtensionName> name = ExtensionName::parse(file->name());
    if (!name || file->listing().symlink || !file->body().parse_error.empty()) continue;
    const std::string path = context.distribution->path_of(file->name());
    if (path.starts_with("../")) continue;
    const bool is_for_another_system = !name->triplet.empty() && !has(name->triplet, "linux");
    if (!name->abi.empty() && !is_for_another_system) check_contents(context, {file, *name}, report);
    if (!file->elf_info() || file->elf_info()->modules.empty()) continue;
    modules[join_path(directory_of(path), name->stem)].push_back({file, *name});
    if (context.is_installed()) check_installed(context, file, report);
  }
  for (const auto& [path, builds] : modules) {
    const bool has_fallback = context.tree().find(path + ".py") != nullptr;
    if (!has_fallback) check_suffixes(context, builds, required_abi_tags(context), report);
  }
}

void check_abi3(const RuleContext& context, Report& report) {
  const std::optional<wheel::Version> floor = abi3_floor(context.package().claimed_name());
  if (!floor) return;
  const std::string requires_python = context.package().metadata.get("Requires-Python");
  const Lookalikes lookalikes(context);
  for (const resolve::LibraryPtr& file : context.distribution->libraries) {
    const bool for_one_release = ExtensionName::parse(file->name).value_or(ExtensionName{}).is_version_specific();
    if (file->elf_info().program || for_one_release ||
        std::ranges::any_of(file->linkage().needed, policy::is_libpython))
      continue;
    Strings absent;
    Strings unstable;
    std::set<unsigned> failing;
    for (const elf::Import& import : file->elf_info().imports) {
      if (import.weak || !(import.name.starts_with("Py") || import.name.starts_with("_Py"))) continue;
      const std::optional<wheel::Version> first = wheel::Version::parse(policy::first_abi3_with(import.name));
      if (first ? *first <= *floor : lookalikes.may_define(import.name, *file)) continue;
      // Many functions existed long before they were added to the stable ABI.
      std::vector<unsigned> minors = policy::pythons_without(import.name, static_cast<unsigned>(floor->number(1)));
      std::erase_if(minors, [&](unsigned minor) {
        return !wheel::satisfies_specifier(requires_python, {.release = {3, minor, 99}});
      });
      (minors.empty() ? unstable : absent).push_back(import.name);
      failing.insert(minors.begin(), minors.end());
    }
    const Hints hints{"build with `Py_LIMITED_API` set to the Python version in the wheel's tag",
                      "alternatively, change the wheel's tag to match the API that the file uses"};
    if (!absent.empty()) {
      report
          .error(file->name,
                 fmt::format("uses {}, which Python 3.{} does not define", format_list(absent, 3), *failing.begin()),
                 hints)
          .with_note("the wheel's stable ABI tag allows installation on that version")
          .about_symbols(absent);
    }
    if (!unstable.empty()) {
      Finding& finding = report.warning(file->name,
                                        fmt::format("uses {}, which the stable ABI of Python {} does not include",
                                                    format_list(unstable, 3), floor->spelled()),
                                        hints);
      finding.about_symbols(unstable);
      finding.cause = "outside the stable ABI";
    }
  }
}

// Rules on packages that fail on import even though all of their libraries load.

namespace {

using resolve::InstalledFile;

/// Finds modules that a wheel imports unconditionally from its own packages, but does not contain. Python has many ways
/// to provide a module without a file, and any sign of one suppresses the finding.
class OwnImports {
 public:
  OwnImports(const RuleContext& context, Report& report)
      : context_(context), report_(report), modules_(context.installation.modules()) {}

  void run() {
    const resolve::Distribution& wheel = *context_.distribution;
    for (const auto& [module, root] :
         modules_.certain_imports(modules_.outermost_of(wheel), &wheel, &context_.workers)) {
      const std::optional<InstalledFile> source = source_of(module);
      if (!source) continue;
      for (const python::Import& import : modules_.unconditional_imports_in(source->file))
        check_import(import, *source);
    }
  }

 private:
  bool makes_modules(const InstalledFile& source) {
    const auto [known, inserted] = makes_modules_.try_emplace(source.file);
    if (!inserted) return known->second;
    const std::string text = text_of(source.file->content());
    // Copying another package's globals replaces `__path__` too.
    known->second =
        std::ranges::any_of(Strings{"sys.modules", "__path__", "meta_path", "path_hooks", "globals().update("},
                            [&](const std::string& sign) { return has(text, sign); });
    return known->second;
  }

  /// Returns the wheel's source file for the module, unless Python might import another file instead.
  [[nodiscard]] std::optional<InstalledFile> source_of(const std::string& module) const {
    const std::vector<InstalledFile> files = modules_.find(module);
    const bool is_own_source = files.size() == 1 && files[0].distribution == context_.distribution &&
                               resolve::is_python_source(*files[0].file);
    return is_own_source ? std::optional(files[0]) : std::nullopt;
  }

  [[nodiscard]] bool exists(const std::string& module) {
    if (!modules_.find(module).empty() || modules_.is_package(module)) return true;
    // Any directory can be imported, even one that contains only data.
    if (directories_.empty()) {
      for (const tree::FilePtr& file : context_.distribution->files)
        directories_.insert(directory_of(context_.distribution->path_of(file->name())) + "/");
    }
    const std::string directory = replace_all(module, ".", "/") + "/";
    const auto below = directories_.lower_bound(directory);
    return below != directories_.end() && below->starts_with(directory);
  }

  /// Returns true if only a file of this wheel could provide the module: it is inside one of the wheel's packages, and
  /// each parent is a regular package that does not alter the import system.
  bool must_be_in_wheel(const std::string& module) {
    bool is_inside = false;
    for (std::string above = python::parent_of(module); !above.empty(); above = python::parent_of(above)) {
      if (modules_.find(above).empty()) continue;
      const std::optional<InstalledFile> source = source_of(above);
      if (!source || !python::is_package_file(source->name()) || makes_modules(*source) ||
          context_.catalogue.is_shared_package(above))
        return false;
      is_inside = true;
    }
    return is_inside;
  }

  /// Returns true if `from . import name` in the package may refer to an attribute instead of a submodule.
  [[nodiscard]] bool may_be_attribute(const std::string& package, const std::string& name) const {
    const std::optional<InstalledFile> source = source_of(package);
    if (!source) return true;
    const std::string text = text_of(source->file->content());
    python::Token last;
    for (python::Tokenizer tokens(text); tokens.current().kind != python::Token::Kind::end_of_file;) {
      const python::Token token = tokens.take();
      const bool binds_any_name = (last.is("import") && token.is("*")) || token.is("__getattr__") ||
                                  token.is("globals") || token.is("locals") || token.is("vars") ||
                                  token.is("setattr") || token.is("exec");
      if (binds_any_name) return true;
      const python::Token& next = tokens.current();
      if (token.is(name) && (last.is("def") || last.is("class") || last.is("as") || next.is("=") || next.is(":")))
        return true;
      last = token;
    }
    return std::ranges::any_of(python::scan_source(text).imports, [&](const python::Import& import) {
      const std::string from = python::absolute_name(import.module, source->path());
      return import.module == name || (from != package && contains(import.names, name));
    });
  }

  /// Returns true if an extension module may register the module, or a requirement may install it into the same
  /// package.
  [[nodiscard]] bool may_be_provided_elsewhere(const std::string& module) const {
    const std::string top = wheel::normalise(module.substr(0, module.find('.')));
    for (const wheel::Requirement& requirement : context_.package().requirements(context_.graph.platform().arch)) {
      const bool is_related = has(requirement.name, top) || has(requirement.name, context_.distribution->name);
      if (is_related && context_.installation.package(requirement.name) == nullptr) return true;
    }
    const std::string as_c_string = module + '\0';
    return std::ranges::any_of(context_.distribution->libraries, [&](const resolve::LibraryPtr& library) {
      return library->is_extension_module() && mentions(library->file->content(), as_c_string);
    });
  }

  void check_import(const python::Import& import, const InstalledFile& importer) {
    const std::string module = python::absolute_name(import.module, importer.path());
    if (module.empty()) return;
    if (!exists(module)) return report_missing(module, importer);
    const bool is_own_package = python::module_name_of(importer.path()) == module;
    for (const std::string& name : import.names) {
      const std::string below = fmt::format("{}.{}", module, name);
      // Check only the package's own `__init__.py`. Elsewhere, any module imported earlier may have added the
      // attribute.
      if (is_own_package && !name.starts_with("__") && !exists(below) && !makes_modules(importer) &&
          !may_be_attribute(module, name))
        report_missing(below, importer);
    }
  }

  void report_missing(const std::string& module, const InstalledFile& importer) {
    constexpr std::size_t kMostChecked = 100;  // each check reads the extension modules again
    if (!must_be_in_wheel(module) || makes_modules(importer) || !report_.first(module, "") ||
        ++checked_ > kMostChecked || may_be_provided_elsewhere(module))
      return;
    report_
        .error(importer.name(), fmt::format("imported module `{}` not found in the wheel", module),
               {"add the module to the files that the build packages",
                "if the module is optional, import it in a `try` block"})
        .about({module});
  }

  const RuleContext& context_;
  Report& report_;
  const resolve::Modules& modules_;
  std::set<std::string> directories_;
  std::map<tree::FilePtr, bool> makes_modules_;
  std::size_t checked_ = 0;
};

/// Returns the wheel's requirement on the distribution if it allows an installer to choose the newer ABI.
std::optional<std::string> requirement_allowing(const RuleContext& context, const Causes::Generation& generation) {
  static const toml::table kFile = parse_embedded("metadata.toml");
  const unsigned oldest =
      toml_number(toml_table(kFile, "oldest-python"), generation.distribution + generation.versions);
  const std::string& arch = context.graph.platform().arch;
  const std::vector<wheel::Requirement> requirements = context.package().requirements(arch);
  for (const wheel::Python& python : wheel::pythons_of(context.package())) {
    if (python.minor < oldest) continue;
    bool is_required = false;
    Strings clauses;
    for (const wheel::Requirement& requirement : requirements) {
      if (requirement.name != generation.distribution) continue;
      const auto marker = wheel::evaluate_marker(requirement.marker, {arch, "", python.minor});
      if (marker && !marker->may_hold) continue;
      is_required = true;
      extend(clauses, split_nonempty(requirement.versions, ","));
    }
    const std::string required = join(clauses, ",");
    clauses.push_back(generation.versions);
    if (is_required && wheel::is_satisfiable(join(clauses, ","))) return generation.distribution + required;
  }
  return std::nullopt;
}

}  // namespace

void check_own_imports(const RuleContext& context, Report& report) { OwnImports(context, report).run(); }

void check_allowed_generation(const RuleContext& context, Report& report) {
  if (context.distribution->libraries.empty()) return;
  for (const Causes::Generation& generation : known_causes().generations) {
    // If a version with the newer ABI is installed, `check_generation` reports the problem. With `--together`, only the
    // installed version matters.
    if (const wheel::Package* installed = context.installation.package(generation.distribution)) {
      const auto version = wheel::Version::parse(installed->metadata.get("Version"));
      if (context.options.together || (version && wheel::satisfies_specifier(generation.versions, *version))) continue;
    }
    const std::optional<std::string> requirement = requirement_allowing(context, generation);
    if (!requirement) continue;
    for (const resolve::LibraryPtr& file : context.distribution->libraries) {
      const Content& content = file->file->content();
      if (!file->is_extension_module() || python::is_test(file->name) || mentions(content, generation.lacks) ||
          !mentions(content, generation.holds))
        continue;
      report
          .error(file->name,
                 fmt::format("built for `{}`, but the wheel requires `{}`", generation.built_for, *requirement),
                 {fmt::format("rebuild the module with `{}{}`", generation.distribution, generation.versions),
                  fmt::format("alternatively, change the requirement to `{}`", generation.built_for)})
          .with_note(fmt::format("installers will choose `{}{}`, which is incompatible with the module",
                                 generation.distribution, generation.versions))
          .about({generation.built_for})
          .cause = generation.built_for;
    }
  }
}

}  // namespace wheelfix::check
