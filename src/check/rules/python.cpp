// Rules on whether Python can import a package and its extension modules.
#include "check/rules.hpp"
#include "wheelfix/policy/exports.hpp"
#include "wheelfix/python/names.hpp"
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

/// Returns true if the file uses a function that other versions of CPython define, but this one does not. Versions that
/// have reached their end of life are not checked, because few wheels are meant for them.
bool uses_missing_function(const tree::File& file, const wheel::Python& python) {
  constexpr unsigned kOldestChecked = 10;
  return python.minor >= kOldestChecked &&
         std::ranges::any_of(file.elf_info()->imports, [&](const elf::Import& import) {
           return !import.weak && policy::python_defines(std::nullopt, import.name) &&
                  !policy::python_defines(python.minor, import.name) && policy::any_python_exports(import.name);
         });
}

/// Describes the Pythons that can import this build, for use in a message.
std::string importers_of(const ModuleFile& build) {
  if (build.name.is_version_specific()) return fmt::format("`{}`", build.name.abi);
  if (build.name.abi == "abi3" && build.name.triplet.empty()) return "a Python with the GIL";
  return build.name.abi == "abi3" ? "Python 3.15 and later with the GIL" : "Python 3.15 and later";
}

/// Returns true if nothing suggests that the package works without the module: importing the package imports the
/// module, or the module is public and only users import it.
bool is_essential(const RuleContext& context, const std::vector<ModuleFile>& builds) {
  const resolve::Distribution& distribution = *context.distribution;
  const std::string path = distribution.path_of(builds.front().file->name());
  const std::string module = python::module_name_of(path);
  if (module.empty() || python::is_test(path)) return false;
  const resolve::Modules& modules = context.installation.modules();
  Strings roots = modules.outermost_of(distribution);
  std::erase(roots, module);
  if (modules.certain_imports(roots, &distribution).contains(module)) return true;
  const std::string parent = python::parent_of(module);
  return !has("." + module, "._") && (parent.empty() || !modules.find(parent).empty()) &&
         !context.load_hints().may_import(distribution.name, python::init_name_of(path));
}

/// Returns true if one of `pythons` is a version with the GIL that exists, as far as wheelfix knows.
bool has_known_python_with_gil(const std::vector<wheel::Python>& pythons) {
  return std::ranges::any_of(pythons, [](const wheel::Python& python) {
    return !python.is_free_threaded && policy::has_export_list(python.minor);
  });
}

/// Returns the CPythons that can install the wheel, and for which `can_import` is false for every build.
std::vector<wheel::Python> pythons_that_fail(
    const RuleContext& context, const std::vector<ModuleFile>& builds,
    const std::function<bool(const ModuleFile&, const wheel::Python&)>& can_import) {
  std::vector<wheel::Python> pythons = wheel::pythons_of(context.package());
  std::erase_if(pythons, [&](const wheel::Python& python) {
    return !python.foreign_abi.empty() ||
           std::ranges::any_of(builds, [&](const ModuleFile& build) { return can_import(build, python); });
  });
  return pythons;
}

bool finds_build(const ModuleFile& build, const wheel::Python& python) {
  return build.name.is_importable_by(python.abi()) &&
         (!has_only_export_hook(build) || python::calls_export_hook(python.abi()));
}

/// Returns the severity of a module that the Pythons in `failing` can install but not import. A wheel with a build for
/// each Python cannot have one for future versions, and no tag or Requires-Python excludes only free-threaded builds.
Severity severity_of(const RuleContext& context, const std::vector<ModuleFile>& builds,
                     const std::vector<wheel::Python>& failing) {
  const bool is_certain = !context.options.together && (builds.size() == 1 || has_known_python_with_gil(failing));
  return is_certain && is_essential(context, builds) ? Severity::error : Severity::warning;
}

/// Returns the `--python-tag` and `--abi-tag` options that match the suffixes of the builds, or "" if there are none.
std::string options_to_retag(const RuleContext& context, const std::vector<ModuleFile>& builds) {
  const ExtensionName& name = builds.front().name;
  if (builds.size() != 1) return "";
  if (name.is_version_specific())
    return fmt::format("--python-tag {} --abi-tag {}",
                       shell_word(name.abi.substr(0, name.abi.find_last_of("0123456789") + 1)), shell_word(name.abi));
  const Strings pythons = context.package().claimed_name().pythons;
  if (pythons.size() != 1 || !pythons.front().starts_with("cp")) return "";
  return "--abi-tag " + shell_word(name.abi.empty() ? pythons.front() : name.abi);
}

/// Checks a module in a wheel with the ABI tag `none`, which every build of the tagged Python versions installs.
void check_abi_none(const RuleContext& context, const std::vector<ModuleFile>& builds, Report& report) {
  const Strings tagged = context.package().claimed_name().pythons;
  const auto is_tagged_free_threaded = [&](const wheel::Python& python) {
    return python.is_free_threaded && contains(tagged, fmt::format("cp3{}", python.minor));
  };
  const std::vector<wheel::Python> failing =
      pythons_that_fail(context, builds, [&](const ModuleFile& build, const wheel::Python& python) {
        if (!build.name.abi.empty() || has_only_export_hook(build)) return finds_build(build, python);
        // Every Python finds `ext.so`. If the tag names a version, the module was built for that version with the GIL.
        if (is_tagged_free_threaded(python)) return false;
        return !uses_missing_function(*build.file, python);
      });
  if (failing.empty()) return;
  // A tag that names a version promises a module for it, just as `cp314-cp314t` would.
  const bool is_promised = !context.options.together && std::ranges::any_of(failing, is_tagged_free_threaded);
  const std::string options = options_to_retag(context, builds);
  Hints hints = options.empty() ? "set the tags that the modules were built for with `--python-tag` and `--abi-tag`"
                                : "retag the wheel with " + context.command(options);
  if (builds.size() > 1) hints.add("limit the wheel to those versions with `Requires-Python`");
  report
      .add(is_promised ? Severity::error : severity_of(context, builds, failing), builds.front().file->name(),
           "some Pythons that can install the wheel cannot import this module: the wheel's ABI tag is `none`", hints)
      .with_note(fmt::format("the import fails on Python {}", join(wheel::describe(failing), ", ")))
      .with_note(std::ranges::all_of(failing, &wheel::Python::is_free_threaded)
                     ? "free-threaded Python accepts the tag `none`, but not a module that was built for the GIL"
                     : "")
      .about({"none"});
}

void check_abi_tag(const RuleContext& context, const std::vector<ModuleFile>& builds, const std::string& abi_tag,
                   Report& report) {
  const bool is_open_ended = abi_tag == "abi3" || abi_tag == "abi3t";
  const std::string python = first_python_of(context, abi_tag);
  if ((!is_open_ended && !abi_tag.starts_with("cp")) || python.empty()) return;
  const std::string tag = is_open_ended ? python.substr(0, python.find('t')) + "-" + abi_tag : abi_tag;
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
  const Severity severity = is_open_ended && importers.size() > 1
                                ? severity_of(context, builds, pythons_that_fail(context, builds, finds_build))
                                : Severity::error;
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
  report.add(severity, builds.front().file->name(), message, hints).about({abi_tag});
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
  const std::size_t reported = report.size();
  for (const std::string& abi_tag : abi_tags) check_abi_tag(context, suitable, abi_tag, report);
  const bool is_for_tags = !context.is_installed() && context.options.python.empty();
  if (is_for_tags && report.size() == reported && contains(context.package().claimed_name().abis, "none"))
    check_abi_none(context, suitable, report);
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

}  // namespace wheelfix::check
