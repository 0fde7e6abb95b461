#include "wheelfix/check/rules.hpp"
#include "wheelfix/size/sizes.hpp"
#include "wheelfix/wheel/layout.hpp"

namespace wheelfix::check {
namespace {

void compare_names(const Subject& subject, Report& report) {
  const wheel::Package& package = subject.package();
  const wheel::FileName proper = package.proper_name();
  const std::string version = package.metadata.get("Version");
  if (wheel::normalise(proper.name) != package.name() || !wheel::same_version(proper.version, version)) {
    report.error(
        package.member("METADATA"),
        fmt::format("it describes `{} {}`, but lies in `{}`", package.metadata.get("Name"), version, package.dist_info),
        "rebuild the wheel");
  }
  const std::string file = base_name(package.path);
  const std::optional<wheel::FileName> given = wheel::FileName::parse(file);
  wheel::FileName better = package.claimed_name();
  better.name = proper.name;
  better.version = proper.version;
  const std::string rename = fmt::format("rename the file to `{}`", better.spelled());
  if (!given) {
    report.warning("", fmt::format("`{}` is not a wheel's name, so installers will refuse it", file), rename);
    return;
  }
  if (fmt::format("{}-{}.dist-info", given->name, given->version) != package.dist_info) {
    const bool same = wheel::normalise(given->name) == wheel::normalise(proper.name) &&
                      wheel::same_version(given->version, proper.version);
    report.add(same ? subject.refused_by_index() : Severity::error, "",
               fmt::format("the file's name and `{}` {}", package.dist_info,
                           same ? "are spelled differently, which PyPI refuses" : "disagree"),
               rename);
  }
  if (!subject.options.together && given->name != replace_all(wheel::normalise(given->name), "-", "_")) {
    report.warning("", fmt::format("`{}` is not a normalised name, which PyPI now requires of a file", given->name),
                   "rebuild it with a current build back end");
  }
  if (!given->variant.empty() && !package.is_variant)
    report.error("", fmt::format("installers refuse the `-{}` at the end of the file's name", given->variant),
                 "take it away");
  // Installers and PyPI take such a wheel. Tools that go by WHEEL, `pip check` among them, draw the wrong conclusion.
  if (!subject.options.together && given->tags() != proper.tags()) {
    report.warning(
        package.member("WHEEL"),
        fmt::format("its tags are {}, but the file's name has {}", listed(proper.tags()), listed(given->tags())),
        "set both with `wheel tags`, rather than renaming the file");
  }
  if (given->build != package.wheel.get("Build"))
    report.error(package.member("WHEEL"), "its build tag differs from the file name's",
                 "set both with `wheel tags --build`");
}

void check_fields(const wheel::Package& package, Report& report) {
  const std::string metadata = package.member("METADATA");
  if (!wheel::Version::parse(package.metadata.get("Version")) || !wheel::is_valid_name(package.metadata.get("Name")))
    report.error(metadata, "its name or its version is one that installers refuse", "rebuild the wheel");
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

std::string remedies_for_size(const Subject& subject) {
  Strings remedies;
  std::optional<size::Saving> pruning;
  for (const size::Saving& it :
       size::estimate_savings(subject.tree(), subject.devices.get(), subject.catalogue, subject.workers)) {
    if (!it.option.starts_with("--keep-arch")) {
      remedies.push_back(fmt::format("`{}` would save about {}", it.option, describe(it)));
    } else if (!pruning || it.own.packed > pruning->own.packed) {
      pruning = it;
    }
  }
  if (pruning) remedies.push_back(fmt::format("`--keep-arch` with one GPU would save up to {}", describe(*pruning)));
  remedies.emplace_back("`-z 12` saves a few per cent");
  remedies.push_back(subject.command("show") + " shows where the bytes go");
  return join(remedies, "; ");
}

}  // namespace

void check_archive(const Subject& subject, Report& report) {
  std::map<std::string, Strings> flaws;
  for (const zip::Flaw& flaw : subject.packing.flaws) flaws[flaw.what].push_back(flaw.member);
  for (const auto& [what, members] : flaws) {
    report
        .error(members[0],
               fmt::format("PyPI or uv would refuse the archive: it has {}{}", what,
                           members.size() > 1 ? fmt::format(", {} times", members.size()) : ""),
               "mend it with " + subject.command("edit"))
        .about({what});
  }
  for (const zip::Flaw& flaw : subject.packing.incurable)
    report.error(flaw.member, "PyPI or uv would refuse the archive: it has " + flaw.what, "rebuild the wheel");
  if (const std::uint64_t unpacked = subject.tree().size(); wheel::is_past_pypi_ratio(unpacked, subject.packing.size)) {
    report.error(
        "",
        fmt::format("PyPI would refuse the archive: it unpacks to {}, over 50 times its size", format_size(unpacked)),
        "leave out or shrink the members that are mostly padding");
  }
}

void check_metadata(const Subject& subject, Report& report) {
  const wheel::Package& package = subject.package();
  compare_names(subject, report);
  check_fields(package, report);
  for (const auto& [name, other] : tree::find_clashes(subject.tree()))
    report
        .error(name, fmt::format("it cannot be installed, since `{}` takes its place", other),
               "remove or rename one of them")
        .about({other});
  if (!package.wheel.get("Wheel-Version").starts_with("1."))
    report.error(package.member("WHEEL"), "its Wheel-Version is not 1.x, so installers refuse it", "rebuild the wheel");
  for (const tree::FilePtr& member : subject.tree().files()) {
    const std::string key = wheel::data_key(member->name());
    if (!key.empty() && !wheel::is_known_data_key(key) && report.first(key, "")) {
      report.error(member->name(), fmt::format("installers refuse `{}` in the data directory", key),
                   "use `platlib`, `purelib`, `scripts`, `headers` or `data`");
    }
  }
  // Before metadata 2.4, licence files had no fixed place.
  if (package.metadata.get("Metadata-Version") < "2.4") return;
  for (const std::string& file : package.metadata.all("License-File")) {
    if (subject.tree().find(package.member("licenses/" + file)) != nullptr) continue;
    report
        .add(subject.refused_by_index(), package.member("METADATA"),
             fmt::format("it declares the licence file `{}`, which is not in `licenses/`, so PyPI refuses it", file),
             "rebuild the wheel")
        .about({file});
  }
}

void check_symlink(const Subject& subject, Report& report) {
  for (const tree::FilePtr& file : subject.tree().files()) {
    if (!file->listing().symlink) {
      const auto needs_it = [&](const resolve::LibraryPtr& it) {
        return contains(it->linkage().needed, base_name(file->name()));
      };
      // Where the loader meets one, `unresolved` tells of it.
      if (!is_flattened_link(subject.tree(), *file) || std::ranges::any_of(subject.distribution->libraries, needs_it))
        continue;
      report.error(file->name(), "it was a symbolic link, and is now a text file with its target's name",
                   "put the file itself in the wheel, or leave the link out");
      continue;
    }
    report.add(has(base_name(file->name()), ".so") ? Severity::error : Severity::warning, file->name(),
               "it is a symbolic link, which installers turn into a text file",
               "put the file itself in the wheel, or leave the link out");
  }
}

void check_size(const Subject& subject, Report& report) {
  const std::uint64_t size = subject.packing.size;
  if (!subject.options.max_size || size <= *subject.options.max_size) return;
  Strings largest;
  for (const tree::FilePtr& member : subject.tree().largest(10))
    largest.push_back(fmt::format("`{}` ({})", member->name(), format_size(member->listing().packed_size)));
  report.error("",
               fmt::format("the wheel is {} ({} bytes), over its budget of {}; its largest members are {}",
                           format_size(size), size, format_size(*subject.options.max_size), join(largest, ", ")),
               remedies_for_size(subject));
}

}  // namespace wheelfix::check
