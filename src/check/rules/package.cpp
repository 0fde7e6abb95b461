// Rules on the archive, its metadata, its tags and its RECORD.
#include "check/rules.hpp"
#include "wheelfix/io/file.hpp"
#include "wheelfix/io/limits.hpp"
#include "wheelfix/io/toml.hpp"
#include "wheelfix/python/entry_points.hpp"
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
               fmt::format("it describes `{} {}`, but lies in `{}`", package.metadata.get("Name"), version,
                           package.dist_info),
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
    report.warning("", fmt::format("`{}` is not a wheel's name, so installers will refuse it", file), rename)
        .of_kind("invalid-file-name");
    return;
  }
  if (fmt::format("{}-{}.dist-info", actual->name, actual->version) != package.dist_info) {
    const bool same = wheel::normalise(actual->name) == wheel::normalise(proper.name) &&
                      wheel::same_version(actual->version, proper.version);
    report
        .add(same ? context.pypi_rejection_severity() : Severity::error, "",
             fmt::format("the file's name and `{}` {}", package.dist_info,
                         same ? "are spelled differently, which PyPI refuses" : "disagree"),
             rename)
        .of_kind("file-name-mismatch");
  }
  if (!context.options.together && actual->name != replace_all(wheel::normalise(actual->name), "-", "_")) {
    report
        .warning("", fmt::format("`{}` is not a normalised name, which PyPI now requires of a file", actual->name),
                 "rebuild it with a current build back end")
        .of_kind("unnormalised-name");
  }
  if (!actual->variant.empty() && !package.is_variant)
    report
        .error("", fmt::format("installers refuse the `-{}` at the end of the file's name", actual->variant),
               "take it away")
        .of_kind("file-name-suffix");
  // Installers and PyPI take such a wheel. Tools that go by WHEEL, `pip check` among them, draw the wrong conclusion.
  if (!context.options.together && actual->tags() != proper.tags()) {
    report
        .warning(package.member("WHEEL"),
                 fmt::format("its tags are {}, but the file's name has {}", format_list(proper.tags()),
                             format_list(actual->tags())),
                 "set both with `wheel tags`, rather than renaming the file")
        .of_kind("tag-mismatch");
  }
  if (actual->build != package.wheel.get("Build"))
    report
        .error(package.member("WHEEL"), "its build tag differs from the file name's",
               "set both with `wheel tags --build`")
        .of_kind("build-tag");
}

void check_fields(const wheel::Package& package, Report& report) {
  const std::string metadata = package.member("METADATA");
  if (!wheel::Version::parse(package.metadata.get("Version")) || !wheel::is_valid_name(package.metadata.get("Name")))
    report.error(metadata, "its name or its version is one that installers refuse", "rebuild the wheel")
        .of_kind("invalid-name-or-version");
  for (const std::string& text : package.metadata.all("Requires-Dist")) {
    const std::optional<wheel::Requirement> requirement = wheel::Requirement::parse(text);
    const std::string hint = "replace it, with `--remove-requires` and `--add-requires`";
    if (!requirement)
      report.error(metadata, fmt::format("installers refuse the requirement `{}`", text), hint).about({text});
    if (requirement && !requirement->url.empty())
      report.warning(metadata, fmt::format("PyPI refuses the URL in the requirement `{}`", text), hint).about({text});
  }
}

/// Whether it is named as a library, and holds only the path of one, as a link does once a tool has repacked it.
bool is_flattened_link(const tree::Tree& tree, const tree::File& file) {
  constexpr std::uint64_t kLongestTarget = 255;
  if (!matches_any({"*.so", "*.so.[0-9]*"}, file.name()) || file.size() > kLongestTarget) return false;
  const tree::FilePtr target = tree.find(join_path(directory_of(file.name()), text_of(file.content())));
  return target && target->size() > kLongestTarget;
}

std::string size_hints(const RuleContext& context) {
  Strings hints;
  std::optional<size::Saving> pruning;
  for (const size::Saving& saving :
       size::estimate_savings(context.tree(), context.devices.get(), context.catalogue, context.workers)) {
    if (!saving.option.starts_with("--keep-arch")) {
      hints.push_back(fmt::format("`{}` would save about {}", saving.option, describe(saving)));
    } else if (!pruning || saving.own.packed > pruning->own.packed) {
      pruning = saving;
    }
  }
  if (pruning) hints.push_back(fmt::format("`--keep-arch` with one GPU would save up to {}", describe(*pruning)));
  hints.emplace_back("`-z 12` saves a few per cent");
  hints.push_back(context.command("show") + " shows where the bytes go");
  return join(hints, "; ");
}

}  // namespace

void check_archive(const RuleContext& context, Report& report) {
  std::map<std::string, Strings> flaws;
  for (const zip::Flaw& flaw : context.packing.flaws) flaws[flaw.what].push_back(flaw.member);
  for (const auto& [what, members] : flaws) {
    report
        .error(members[0],
               fmt::format("PyPI or uv would refuse the archive: it has {}{}", what,
                           members.size() > 1 ? fmt::format(", {} times", members.size()) : ""),
               "mend it with " + context.command("edit"))
        .about({what});
  }
  for (const zip::Flaw& flaw : context.packing.incurable)
    report.error(flaw.member, "PyPI or uv would refuse the archive: it has " + flaw.what, "rebuild the wheel")
        .of_kind("member-name");
  if (const std::uint64_t unpacked = context.tree().size(); wheel::is_past_pypi_ratio(unpacked, context.packing.size)) {
    report
        .error("",
               fmt::format("PyPI would refuse the archive: it unpacks to {}, over 50 times its size",
                           format_size(unpacked)),
               "leave out or shrink the members that are mostly padding")
        .of_kind("compression-ratio");
  }
}

void check_metadata(const RuleContext& context, Report& report) {
  const wheel::Package& package = context.package();
  compare_names(context, report);
  check_fields(package, report);
  for (const auto& [name, other] : tree::find_clashes(context.tree()))
    report
        .error(name, fmt::format("it cannot be installed, since `{}` takes its place", other),
               "remove or rename one of them")
        .about({other});
  if (!package.wheel.get("Wheel-Version").starts_with("1."))
    report.error(package.member("WHEEL"), "its Wheel-Version is not 1.x, so installers refuse it", "rebuild the wheel")
        .of_kind("wheel-version");
  for (const tree::FilePtr& member : context.tree().files()) {
    const std::string key = wheel::data_key(member->name());
    if (!key.empty() && !wheel::is_known_data_key(key) && report.first(key, "")) {
      report
          .error(member->name(), fmt::format("installers refuse `{}` in the data directory", key),
                 "use `platlib`, `purelib`, `scripts`, `headers` or `data`")
          .of_kind("data-directory")
          .about({key});
    }
  }
  // Before metadata 2.4, licence files had no fixed place.
  if (package.metadata.get("Metadata-Version") < "2.4") return;
  for (const std::string& file : package.metadata.all("License-File")) {
    if (context.tree().find(package.member("licenses/" + file)) != nullptr) continue;
    report
        .add(context.pypi_rejection_severity(), package.member("METADATA"),
             fmt::format("it declares the licence file `{}`, which is not in `licenses/`, so PyPI refuses it", file),
             "rebuild the wheel")
        .about({file});
  }
}

void check_symlink(const RuleContext& context, Report& report) {
  for (const tree::FilePtr& file : context.tree().files()) {
    if (!file->listing().symlink) {
      const auto depends_on_file = [&](const resolve::LibraryPtr& library) {
        return contains(library->linkage().needed, base_name(file->name()));
      };
      // Where the loader meets one, `unresolved` tells of it.
      if (!is_flattened_link(context.tree(), *file) ||
          std::ranges::any_of(context.distribution->libraries, depends_on_file))
        continue;
      report
          .error(file->name(), "it was a symbolic link, and is now a text file with its target's name",
                 "put the file itself in the wheel, or leave the link out")
          .of_kind("flattened-symlink");
      continue;
    }
    report
        .add(is_library_name(file->name()) ? Severity::error : Severity::warning, file->name(),
             "it is a symbolic link, which installers turn into a text file",
             "put the file itself in the wheel, or leave the link out")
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
             fmt::format("the wheel is {} ({} bytes), over its budget of {}; its largest members are {}",
                         format_size(size), size, format_size(*context.options.max_size), join(largest, ", ")),
             size_hints(context))
      .of_kind("size-limit");
}

// What installers and PyPI refuse in METADATA, WHEEL and entry_points.txt. data/metadata.toml has the fields.

namespace {

constexpr const char* kRebuild = "rebuild the wheel with a current build back end";

struct Standard {
  Strings versions;
  std::set<std::string> single{};                      ///< these two are by the key in lower case
  std::map<std::string, std::string> introduced_in{};  ///< the version that first had a field
};

const Standard& standard() {
  static const Standard kStandard = [] {
    const toml::table file = parse_embedded("metadata.toml");
    Standard read{toml_strings(file, "versions")};
    for (const std::string& key : toml_strings(file, "single")) read.single.insert(lower(key));
    const toml::table& fields = toml_table(file, "fields");
    for (const auto& [version, keys] : fields) {
      for (const std::string& key : toml_strings(fields, version)) read.introduced_in[lower(key)] = version.str();
    }
    return read;
  }();
  return kStandard;
}

/// Returns whether the version is one whose fields are known.
bool check_version(const RuleContext& context, const std::string& text, Report& report) {
  if (contains(standard().versions, text)) return true;
  const std::string file = context.package().member("METADATA");
  const std::optional<wheel::Version> version = wheel::Version::parse(text);
  const std::optional<wheel::Version> newest = wheel::Version::parse(standard().versions.back());
  if (version && newest && version > newest && version->number(0) == newest->number(0)) {
    report
        .warning(file, fmt::format("Metadata-Version {} is newer than wheelfix, so its fields were not judged", text),
                 "`twine check` tells whether PyPI knows it")
        .of_kind("newer-metadata-version");
  } else {
    report
        .add(context.pypi_rejection_severity(), file,
             text.empty() ? "it has no Metadata-Version, so PyPI refuses it"
                          : fmt::format("there is no Metadata-Version `{}`, so PyPI refuses it", text),
             kRebuild)
        .of_kind("invalid-metadata-version");
  }
  return false;
}

void check_keys(const RuleContext& context, const std::string& version, Report& report) {
  const auto reject = [&](const std::string& key, const std::string& why, const Hints& hint) {
    if (!report.first(lower(key), "")) return;
    report
        .add(context.pypi_rejection_severity(), context.package().member("METADATA"), why + ", so PyPI refuses it",
             hint)
        .about({key});
  };
  std::set<std::string> seen;
  for (const std::string& key : context.package().metadata.keys()) {
    const auto first = standard().introduced_in.find(lower(key));
    if (first == standard().introduced_in.end()) {
      reject(key, fmt::format("`{}` is no field of metadata", key), "take it out");
    } else if (wheel::Version::parse(first->second) > wheel::Version::parse(version)) {
      reject(key, fmt::format("`{}` came with Metadata-Version {}, and it has {}", key, first->second, version),
             kRebuild);
    } else if (!seen.insert(first->first).second && standard().single.contains(first->first)) {
      reject(key, fmt::format("`{}` stands twice", key), "keep one");
    }
  }
  if (seen.contains("license") && seen.contains("license-expression"))
    reject("License", "it has both `License` and `License-Expression`", "keep the expression");
}

void check_entry_points(const RuleContext& context, Report& report) {
  const tree::FilePtr file = context.tree().find(context.package().member("entry_points.txt"));
  if (!file) return;
  with_context(file->name(), [&] { limits::kMetadata.enforce(file->size()); });
  for (const std::string& problem : python::faults_of_entry_points(text_of(file->content())))
    report.error(file->name(), problem, "correct the project's entry points").of_kind("entry-point");
}

}  // namespace

void check_metadata_fields(const RuleContext& context, Report& report) {
  const wheel::Package& package = context.package();
  for (const auto& [name, headers] : {std::pair{"METADATA", &package.metadata}, {"WHEEL", &package.wheel}}) {
    if (!headers->has_byte_order_mark()) continue;
    report
        .error(package.member(name), "it starts with a byte-order mark, behind which installers find no field",
               "save it as UTF-8 without one")
        .of_kind("byte-order-mark");
  }
  const std::string version = package.metadata.get("Metadata-Version");
  if (check_version(context, version, report)) check_keys(context, version, report);
  if (const std::string bound = package.metadata.get("Requires-Python"); !wheel::parse_specifier(bound)) {
    report
        .error(package.member("METADATA"),
               fmt::format("`Requires-Python: {}` is no specifier, so uv and PyPI refuse it, and pip disregards it",
                           bound),
               "write it as `>=3.9, <4`")
        .about({bound});
  }
  check_entry_points(context, report);
}

namespace {

void check_file_platforms(const RuleContext& context, const std::string& text, const policy::Tag& tag, Report& report) {
  const policy::Platform platform{tag.libc.value_or(context.libc()), tag.arch};
  const auto is_compatible = [&](const resolve::LibraryPtr& library) {
    return resolve::belongs(*library->file, platform);
  };
  const bool any_compatible = std::ranges::any_of(context.installation.own(), is_compatible);
  for (const resolve::LibraryPtr& file : context.installation.own()) {
    if (is_compatible(file) || (any_compatible && !file->file->looks_loadable()) ||
        !report.first(file->name, "machine"))
      continue;
    const policy::Platform found = resolve::platform_of(*file->file);
    report
        .error(file->name,
               fmt::format("it is built for {} with {}, which breaks `{}`", found.arch, name_of(found.libc), text),
               fmt::format("rebuild it or retag the wheel; if it is never loaded there, pass `--ignore {}`",
                           shell_word("tag:" + file->name)))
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
        .error(violation.file, fmt::format("it {}, which breaks `{}`", violation.violation.what, text),
               violation.hint())
        .about({text, violation.violation.library})
        .about(violation.violation.symbols)
        .cause = topic;
  }
}

}  // namespace

void check_tag(const RuleContext& context, Report& report) {
  if (context.is_installed()) return;    // the loader shows whether it suits this machine
  if (context.options.together) return;  // a tag is a promise to other machines than the one that installs it
  // Installers and PyPI go by the file's name.
  const wheel::Package& package = context.package();
  Strings tags = package.claimed_name().platforms;
  for (const std::string& tag : package.platforms()) {
    if (policy::policy_for(tag)) add_once(tags, tag);
  }
  if (!context.options.plat.empty() && context.options.plat != "auto") add_once(tags, context.options.plat);
  std::ranges::stable_sort(
      tags, {}, [](const std::string& tag) { return policy::Tag::parse(tag).value_or(policy::Tag{}).minor; });

  const std::string retag = "give it its true tag with " + context.command("bundle");
  const std::vector<resolve::LibraryPtr>& files = context.installation.own();
  const auto native = std::ranges::find_if(files, [](const auto& library) { return library->file->looks_loadable(); });
  for (const std::string& text : tags) {
    const std::optional<policy::Tag> tag = policy::Tag::parse(text);
    const std::optional<policy::Policy> policy = policy::policy_for(text);
    if (text == "any" && native != files.end())
      report.error((*native)->name, "the tag `any` claims every platform, but this is native code", retag)
          .of_kind("any");
    if (!tag) {
      if (!matches_any({"any", "macosx_*", "win*"}, text))
        report.error("", fmt::format("no installer knows the tag `{}`", text), retag).about({text});
      continue;
    }
    if (!tag->libc && text != "linux_armv6l" && text != "linux_armv7l")
      report.error("", fmt::format("the tag `{}` promises nothing, and PyPI refuses it", text), retag).about({text});
    if (!tag->libc && context.libc() == policy::Libc::musl) {
      report.error("", fmt::format("it is built for musl, but the tag `{}` offers it to glibc too", text), retag)
          .about({text, "musl"});
    }
    check_file_platforms(context, text, *tag, report);
    if (tag->libc && !policy)
      report.error("", fmt::format("no policy defines the tag `{}`", text), retag).about({text});
    if (policy && tag->libc == context.libc()) compare_policy(context, *policy, text, report);
  }
}

// Whether a distribution has the files that its RECORD lists.

namespace {

Severity severity_of_missing_file(const std::string& path, const RuleContext& context,
                                  const Lazy<resolve::OnImport>& on_import) {
  const bool is_code = is_library_name(path) || path.ends_with(".py");
  // Images are made slim by deleting headers, tests and the like, which harms nothing. Nor does losing the
  // `__init__.py` that several distributions share, as uninstalling one of them does.
  if (!is_code || (python::is_package_file(path) && context.catalogue.is_shared_package(directory_of(path))))
    return Severity::note;
  if (python::is_test(path))
    return on_import.get().modules.contains(python::module_name_of(path)) ? Severity::error : Severity::note;
  // A library that is gone shows in the loads that need it. A module needs nothing to show it.
  const bool is_top = python::is_package_file(path) && std::ranges::count(path, '/') == 1;
  return is_top || python::is_named_as_extension(path) || on_import.get().loads(path) ? Severity::error
                                                                                      : Severity::warning;
}

/// Some recipes for small images delete every dist-info.
void check_own_version(const RuleContext& context, const resolve::OnImport& on_import, Report& report) {
  for (const std::string& asked : on_import.versions_asked) {
    const std::string name = wheel::normalise(asked);
    const wheel::Package* package = context.installation.package(name);
    if ((package != nullptr && !package->dist_info.empty()) || !report.first(name, "")) continue;
    report
        .error("", fmt::format("importing it asks for the version of `{}`, whose dist-info is gone", name),
               "install it again")
        .about({name});
  }
}

void check_superseded(const RuleContext& context, Report& report) {
  Strings names;
  for (const std::string& path : context.distribution->info->superseded) names.push_back(base_name(path));
  if (names.empty()) return;
  report
      .warning(context.package().dist_info,
               fmt::format("{} is installed more than once, so the files of several versions may be mixed: also {}",
                           context.distribution->name, format_list(names)),
               "uninstall every version, and install one")
      .about(names)
      .library = context.distribution->name;
}

void check_missing_files(const RuleContext& context, const Lazy<resolve::OnImport>& on_import, Report& report) {
  std::map<Severity, Strings> groups;
  for (const std::string& name : context.distribution->gone) {
    if (!context.system.root.is_directory(context.tree().location_of(name)))
      groups[severity_of_missing_file(context.distribution->path_of(name), context, on_import)].push_back(name);
  }
  for (const auto& [severity, files] : groups) {
    const std::string others =
        files.size() == 1 ? "" : fmt::format(", like {}", pluralize(files.size() - 1, "other file"));
    report.add(severity, files[0], "RECORD lists it, and it is gone" + others, "install it again").about(files);
  }
}

}  // namespace

void check_record(const RuleContext& context, Report& report) {
  for (const wheel::RecordFault& problem : context.packing.record_faults)
    report
        .add(context.pypi_rejection_severity(), problem.member, "it " + problem.what,
             "if the contents are right, mend RECORD with " + context.command("edit"))
        .of_kind("record-entry");
  if (!context.is_installed()) return;
  const Lazy<resolve::OnImport> on_import(
      [&] { return context.installation.modules().on_import(*context.distribution, context.catalogue); });
  check_superseded(context, report);
  check_missing_files(context, on_import, report);
  if (context.package().dist_info.empty()) check_own_version(context, on_import.get(), report);
}

}  // namespace wheelfix::check
