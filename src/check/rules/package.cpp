// Rules on the archive, its metadata, its tags and its RECORD.
#include "check/rules.hpp"
#include "wheelfix/io/file.hpp"
#include "wheelfix/io/limits.hpp"
#include "wheelfix/python/names.hpp"
#include "wheelfix/resolve/platform_tag.hpp"
#include "wheelfix/resolve/platforms.hpp"
#include "wheelfix/size/sizes.hpp"
#include "wheelfix/wheel/layout.hpp"

namespace wheelfix::check {
namespace {

void compare_names(const RuleContext& context, Report& report) {
  const wheel::Package& package = context.package();
  const wheel::FileName proper = package.proper_name();
  const std::string version = package.metadata.get("Version");
  if (wheel::normalise(proper.name) != package.name() || !wheel::same_version(proper.version, version)) {
    report
        .error(package.member("METADATA"),
               fmt::format("the name and version in METADATA, `{} {}`, do not match the directory `{}`",
                           package.metadata.get("Name"), version, package.dist_info),
               "rebuild the wheel")
        .of_kind("dist-info-name");
  }
  const std::string file = base_name(package.path);
  const std::optional<wheel::FileName> actual = wheel::FileName::parse(file);
  wheel::FileName corrected = package.claimed_name();
  corrected.name = proper.name;
  corrected.version = proper.version;
  const std::string rename = fmt::format("rename the file to `{}`", corrected.spelled());
  if (!actual) {
    report.warning("", fmt::format("invalid wheel file name `{}`: installers will reject it", file), rename)
        .of_kind("invalid-file-name");
    return;
  }
  if (fmt::format("{}-{}.dist-info", actual->name, actual->version) != package.dist_info) {
    const bool same = wheel::normalise(actual->name) == wheel::normalise(proper.name) &&
                      wheel::same_version(actual->version, proper.version);
    report
        .add(same ? context.pypi_rejection_severity() : Severity::error, "",
             same ? fmt::format("PyPI will reject the wheel: its file name is not spelled like `{}`", package.dist_info)
                  : fmt::format("the wheel's file name does not match `{}`", package.dist_info),
             {"to make the metadata match the file name, run " +
                  context.command(fmt::format("--set-name {} --set-version {}", shell_word(actual->name),
                                              shell_word(actual->version))),
              "alternatively, " + rename})
        .of_kind("file-name-mismatch");
  }
  if (!context.options.together && actual->name != replace_all(wheel::normalise(actual->name), "-", "_")) {
    report
        .warning("", fmt::format("PyPI requires a normalised project name in the file name, not `{}`", actual->name),
                 "to normalise it, run " + context.command("--set-name " + shell_word(package.metadata.get("Name"))))
        .of_kind("unnormalised-name");
  }
  if (!actual->variant.empty() && !package.is_variant)
    report
        .error("", fmt::format("invalid wheel file name: installers reject the suffix `-{}`", actual->variant),
               "remove the suffix from the file name")
        .of_kind("file-name-suffix");
  const std::string retag = "to copy the file name's tags into WHEEL, run " +
                            context.command("--platform-tag " + shell_word(join(actual->platforms, ".")));
  // Installers and PyPI accept such a wheel, but tools that read the tags in WHEEL, such as `pip check`, are misled.
  if (!context.options.together && actual->tags() != proper.tags()) {
    report
        .warning(package.member("WHEEL"),
                 fmt::format("the tags in WHEEL ({}) do not match the file name ({})", format_list(proper.tags()),
                             format_list(actual->tags())),
                 retag)
        .of_kind("tag-mismatch");
  }
  if (actual->build != package.wheel.get("Build"))
    report.error(package.member("WHEEL"), "the build tag in WHEEL does not match the file name", retag)
        .of_kind("build-tag");
}

void check_fields(const wheel::Package& package, Report& report) {
  const std::string metadata = package.member("METADATA");
  if (!wheel::Version::parse(package.metadata.get("Version")) || !wheel::is_valid_name(package.metadata.get("Name")))
    report
        .error(metadata, "invalid `Name` or `Version`: installers will reject the wheel",
               "rebuild the wheel with a valid project name and version")
        .of_kind("invalid-name-or-version");
  for (const std::string& text : package.metadata.all("Requires-Dist")) {
    const std::optional<wheel::Requirement> requirement = wheel::Requirement::parse(text);
    const std::string hint =
        "replace the requirement with `wheelfix --remove-requires NAME --add-requires REQUIREMENT WHEEL`";
    if (!requirement)
      report.error(metadata, fmt::format("invalid requirement `{}`: installers will reject the wheel", text), hint)
          .with_note("a valid requirement looks like `name>=1.0; sys_platform == \"linux\"`")
          .about({text});
    if (requirement && !requirement->url.empty())
      report.warning(metadata, fmt::format("PyPI will reject the direct URL in the requirement `{}`", text), hint)
          .about({text});
  }
}

/// Returns true if the file is named like a library but contains only the path of one. A symlink becomes such a file
/// when a tool repacks the wheel.
bool is_flattened_link(const tree::Tree& tree, const tree::File& file) {
  constexpr std::uint64_t kLongestTarget = 255;
  if (!matches_any({"*.so", "*.so.[0-9]*"}, file.name()) || file.size() > kLongestTarget) return false;
  const tree::FilePtr target = tree.find(join_path(directory_of(file.name()), text_of(file.content())));
  return target && target->size() > kLongestTarget;
}

Hints size_hints(const RuleContext& context) {
  Hints hints;
  std::optional<size::Saving> pruning;
  for (const size::Saving& saving :
       size::estimate_savings(context.tree(), context.devices.get(), context.catalogue, context.workers)) {
    if (!saving.option.starts_with("--keep-arch")) {
      const std::string command = saving.option.starts_with("bundle") ? saving.option : "edit " + saving.option;
      hints.add(fmt::format("to save about {}, run {}", describe(saving), context.command(command)));
    } else if (!pruning || saving.own.packed > pruning->own.packed) {
      pruning = saving;
    }
  }
  if (pruning)
    hints.add(fmt::format("to save up to {}, pass `--keep-arch` with one GPU to `wheelfix edit`", describe(*pruning)));
  hints.add("to compress a few per cent more, run " + context.command("edit -z 12"));
  hints.add("to see what uses the space, run " + context.command("show"));
  return hints;
}

}  // namespace

void check_archive(const RuleContext& context, Report& report) {
  std::map<std::string, Strings> flaws;
  for (const zip::Flaw& flaw : context.packing.flaws) flaws[flaw.what].push_back(flaw.member);
  for (const auto& [what, members] : flaws) {
    report
        .error(members[0], "PyPI or uv will reject the zip archive, which has " + what,
               "to rewrite the archive, run " + context.command("edit"))
        .with_note(members.size() > 1 ? fmt::format("this occurs {} times", members.size()) : "")
        .about({what});
  }
  for (const zip::Flaw& flaw : context.packing.unfixable_flaws)
    report.error(flaw.member, "PyPI or uv will reject the zip archive, which has " + flaw.what, "rebuild the wheel")
        .of_kind("member-name");
  if (const std::uint64_t unpacked = context.tree().size(); wheel::is_past_pypi_ratio(unpacked, context.packing.size)) {
    report
        .error("",
               fmt::format("PyPI will reject the wheel: it unpacks to {}, more than 50 times its compressed size",
                           format_size(unpacked)),
               "remove or shrink the files that are mostly padding")
        .of_kind("compression-ratio");
  }
}

void check_metadata(const RuleContext& context, Report& report) {
  const wheel::Package& package = context.package();
  compare_names(context, report);
  check_fields(package, report);
  for (const auto& [name, other] : tree::find_clashes(context.tree()))
    report
        .error(name, fmt::format("cannot be installed: its path conflicts with `{}`", other),
               "remove or rename one of the two files")
        .about({other});
  if (!package.wheel.get("Wheel-Version").starts_with("1."))
    report.error(package.member("WHEEL"), "unsupported Wheel-Version: installers accept only 1.x", "rebuild the wheel")
        .of_kind("wheel-version");
  for (const tree::FilePtr& member : context.tree().files()) {
    const std::string key = wheel::data_key(member->name());
    if (!key.empty() && !wheel::is_known_data_key(key) && report.first(key, "")) {
      report
          .error(member->name(),
                 fmt::format("invalid subdirectory `{}` in `.data`: installers will reject the wheel", key),
                 "move the files to `platlib`, `purelib`, `scripts`, `headers` or `data`")
          .of_kind("data-directory")
          .about({key});
    }
  }
  // Before metadata 2.4, license files had no fixed location.
  if (package.metadata.get("Metadata-Version") < "2.4") return;
  for (const std::string& file : package.metadata.all("License-File")) {
    if (context.tree().find(package.member("licenses/" + file)) != nullptr) continue;
    report
        .add(context.pypi_rejection_severity(), package.member("METADATA"),
             fmt::format("PyPI will reject the wheel: License-File `{}` not found in `licenses/`", file), kRebuild)
        .about({file});
  }
}

void check_symlink(const RuleContext& context, Report& report) {
  const Hints hints{"replace the symlink with the file that it points to",
                    "alternatively, leave the symlink out of the wheel"};
  for (const tree::FilePtr& file : context.tree().files()) {
    if (!file->listing().symlink) {
      const auto depends_on_file = [&](const resolve::LibraryPtr& library) {
        return contains(library->linkage().needed, base_name(file->name()));
      };
      // If a library depends on the file, the `unresolved` rule reports it.
      if (!is_flattened_link(context.tree(), *file) ||
          std::ranges::any_of(context.distribution->libraries, depends_on_file))
        continue;
      report.error(file->name(), "not a library, but a symlink that was turned into a text file", hints)
          .with_note("the file contains only the name of the symlink's target")
          .of_kind("flattened-symlink");
      continue;
    }
    report
        .add(is_library_name(file->name()) ? Severity::error : Severity::warning, file->name(),
             "symlinks are not supported in wheels: installers turn them into text files", hints)
        .of_kind("symlink");
  }
}

void check_size(const RuleContext& context, Report& report) {
  const std::uint64_t size = context.packing.size;
  if (!context.options.max_size || size <= *context.options.max_size) return;
  Strings largest;
  for (const tree::FilePtr& member : context.tree().largest(10))
    largest.push_back(fmt::format("`{}` ({})", member->name(), format_size(member->listing().packed_size)));
  report
      .error("",
             fmt::format("the wheel is {}, which is {} over the size limit of {}", format_size(size),
                         format_size(size - *context.options.max_size), format_size(*context.options.max_size)),
             size_hints(context))
      .with_note("largest files: " + join(largest, ", "))
      .of_kind("size-limit");
}

namespace {

void check_file_platforms(const RuleContext& context, const std::string& text, const policy::Tag& tag, Report& report) {
  const policy::Platform platform{tag.libc.value_or(context.libc()), tag.arch};
  const auto is_compatible = [&](const resolve::LibraryPtr& library) {
    return resolve::is_for_platform(*library->file, platform);
  };
  const bool any_compatible = std::ranges::any_of(context.installation.own(), is_compatible);
  for (const resolve::LibraryPtr& file : context.installation.own()) {
    if (is_compatible(file) || (any_compatible && !file->file->looks_loadable()) ||
        !report.first(file->name, "machine"))
      continue;
    const policy::Platform found = resolve::platform_of(*file->file);
    report
        .error(
            file->name,
            fmt::format("incompatible with the tag `{}`: built for {} with {}", text, found.arch, name_of(found.libc)),
            {"rebuild the file for the tag's platform",
             "alternatively, give the wheel the file's platform tag with `--platform-tag`",
             fmt::format("if the file is never loaded on the tag's platform, pass `--ignore {}`",
                         shell_word("tag:" + file->name))})
        .about({text});
  }
}

void compare_policy(const RuleContext& context, const policy::Policy& policy, const std::string& text, Report& report) {
  for (const resolve::PolicyViolation& violation :
       resolve::find_policy_violations(context.graph, policy, !context.options.disable_isa_check)) {
    const std::string topic =
        fmt::format("{} {}", violation.violation.library, static_cast<int>(violation.violation.kind));
    if (!report.first(violation.file, topic)) continue;
    report
        .error(violation.file,
               fmt::format("incompatible with the tag `{}`: this file {}", text, violation.violation.what),
               violation.hint())
        .about({text, violation.violation.library})
        .about(violation.violation.symbols)
        .cause = topic;
  }
}

}  // namespace

void check_tag(const RuleContext& context, Report& report) {
  if (context.is_installed()) return;    // the load rules cover this system
  if (context.options.together) return;  // tags matter only for other systems than the target
  // Installers and PyPI use the tags in the file name.
  const wheel::Package& package = context.package();
  Strings tags = package.claimed_name().platforms;
  for (const std::string& tag : package.platforms()) {
    if (policy::policy_for(tag)) add_once(tags, tag);
  }
  if (!context.options.plat.empty() && context.options.plat != "auto") add_once(tags, context.options.plat);
  std::ranges::stable_sort(
      tags, {}, [](const std::string& tag) { return policy::Tag::parse(tag).value_or(policy::Tag{}).minor; });

  const std::string retag = "to give the wheel the correct tag, run " + context.command("bundle");
  const std::vector<resolve::LibraryPtr>& files = context.installation.own();
  const auto native = std::ranges::find_if(files, [](const auto& library) { return library->file->looks_loadable(); });
  for (const std::string& text : tags) {
    const std::optional<policy::Tag> tag = policy::Tag::parse(text);
    const std::optional<policy::Policy> policy = policy::policy_for(text);
    if (text == "any" && native != files.end())
      report.error((*native)->name, "native code in a wheel with the platform tag `any`", retag).of_kind("any");
    if (!tag) {
      if (!matches_any({"any", "macosx_*", "win*"}, text))
        report.error("", fmt::format("unknown platform tag `{}`: no installer will accept the wheel", text), retag)
            .about({text});
      continue;
    }
    if (!tag->libc && text != "linux_armv6l" && text != "linux_armv7l")
      report.error("", fmt::format("PyPI will reject the platform tag `{}`", text), retag)
          .with_note("unlike manylinux and musllinux tags, this tag does not say which systems the wheel runs on")
          .about({text});
    if (!tag->libc && context.libc() == policy::Libc::musl) {
      report
          .error("", fmt::format("the wheel is built for musl, but the tag `{}` also matches glibc systems", text),
                 retag)
          .about({text, "musl"});
    }
    check_file_platforms(context, text, *tag, report);
    if (tag->libc && !policy)
      report.error("", fmt::format("unknown platform tag `{}`: no policy defines it", text), retag).about({text});
    if (policy && tag->libc == context.libc()) compare_policy(context, *policy, text, report);
  }
}

// Rules on whether a distribution has the files that its RECORD lists.

namespace {

Severity severity_of_missing_file(const std::string& path, const RuleContext& context,
                                  const Lazy<resolve::OnImport>& on_import) {
  const bool is_code = is_library_name(path) || path.ends_with(".py");
  // Container images often delete headers, tests and similar files, which is harmless. So is losing an `__init__.py`
  // that several distributions share, which happens when one of them is uninstalled.
  if (!is_code || (python::is_package_file(path) && context.catalogue.is_shared_package(directory_of(path))))
    return Severity::note;
  if (python::is_test(path))
    return on_import.get().modules.contains(python::module_name_of(path)) ? Severity::error : Severity::note;
  // A missing library is reported by the loads that need it. No load reveals a missing module, so that is an error
  // here.
  const bool is_top = python::is_package_file(path) && std::ranges::count(path, '/') == 1;
  return is_top || python::is_named_as_extension(path) || on_import.get().loads(path) ? Severity::error
                                                                                      : Severity::warning;
}

/// Reports a package that reads version metadata on import, if that metadata is missing. Some recipes for small images
/// delete every dist-info directory.
void check_own_version(const RuleContext& context, const resolve::OnImport& on_import, Report& report) {
  for (const std::string& asked : on_import.versions_asked) {
    const std::string name = wheel::normalise(asked);
    const wheel::Package* package = context.installation.package(name);
    if ((package != nullptr && !package->dist_info.empty()) || !report.first(name, "")) continue;
    report
        .error("", fmt::format("package metadata (dist-info) for `{}` not found", name),
               fmt::format("reinstall {}", name))
        .with_note(
            fmt::format("importing {} looks up that package's version, and will fail", context.distribution->name))
        .about({name});
  }
}

void check_superseded(const RuleContext& context, Report& report) {
  Strings names;
  for (const std::string& path : context.distribution->info->superseded) names.push_back(base_name(path));
  if (names.empty()) return;
  report
      .warning(
          context.package().dist_info,
          fmt::format("{} is installed more than once: also as {}", context.distribution->name, format_list(names)),
          "uninstall every version before you reinstall the package")
      .with_note("files from different versions may be mixed")
      .about(names)
      .library = context.distribution->name;
}

void check_missing_files(const RuleContext& context, const Lazy<resolve::OnImport>& on_import, Report& report) {
  std::map<Severity, Strings> groups;
  for (const std::string& name : context.distribution->missing_files) {
    const std::string location = context.tree().location_of(name);
    // Python imports bytecode that is in the source's place, where `compileall -b` puts it.
    const bool is_compiled = name.ends_with(".py") && context.system.root.is_file(location + "c");
    if (!is_compiled && !context.system.root.is_directory(location))
      groups[severity_of_missing_file(context.distribution->path_of(name), context, on_import)].push_back(name);
  }
  for (const auto& [severity, files] : groups) {
    const std::string message = files.size() == 1
                                    ? "this file is listed in RECORD, but is missing"
                                    : fmt::format("this file and {} are listed in RECORD, but are missing",
                                                  pluralize(files.size() - 1, "other"));
    report.add(severity, files[0], message, "reinstall the package").about(files);
  }
}

}  // namespace

void check_record(const RuleContext& context, Report& report) {
  for (const wheel::RecordError& problem : context.packing.record_errors)
    report
        .add(context.pypi_rejection_severity(), problem.member, "this file " + problem.what,
             "if the wheel's contents are correct, regenerate RECORD with " + context.command("edit"))
        .of_kind("record-entry");
  if (!context.is_installed()) return;
  const Lazy<resolve::OnImport> on_import(
      [&] { return context.installation.modules().on_import(*context.distribution, context.catalogue); });
  check_superseded(context, report);
  check_missing_files(context, on_import, report);
  if (context.package().dist_info.empty()) check_own_version(context, on_import.get(), report);
}

}  // namespace wheelfix::check
