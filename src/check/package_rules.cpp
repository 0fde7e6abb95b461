#include "wheelfix/check/rules.hpp"
#include "wheelfix/io/limits.hpp"
#include "wheelfix/resolve/platforms.hpp"
#include "wheelfix/resolve/verdict.hpp"
#include "wheelfix/wheel/layout.hpp"

namespace wheelfix::check {
namespace {

void compare_names(const Subject& subject, Report& report) {
  const wheel::Package& package = subject.tree().package();
  const wheel::FileName proper = package.proper_name();
  const std::string version = package.metadata.get("Version");
  if (wheel::normalise(proper.name) != package.name() || !wheel::same_version(proper.version, version)) {
    report.error(
        package.member("METADATA"),
        fmt::format("it describes `{} {}`, but lies in `{}`", package.metadata.get("Name"), version, package.dist_info),
        "rebuild the wheel");
  }
  const std::string file = base_name(package.path);
  const std::string rename = fmt::format("rename the file to `{}`", proper.spelled());
  const std::optional<wheel::FileName> given = wheel::FileName::parse(file);
  if (!given) {
    report.warning("", fmt::format("`{}` is not a wheel's name, so installers will refuse it", file), rename);
    return;
  }
  if (fmt::format("{}-{}.dist-info", given->name, given->version) != package.dist_info) {
    const bool same = wheel::normalise(given->name) == wheel::normalise(proper.name) &&
                      wheel::same_version(given->version, proper.version);
    report.error("",
                 fmt::format("the file's name and `{}` {}", package.dist_info,
                             same ? "are spelled differently, which PyPI refuses" : "disagree"),
                 rename);
  }
  if (given->tags() != proper.tags()) {
    report.error(
        package.member("WHEEL"),
        fmt::format("its tags are {}, but the file's name has {}", listed(proper.tags()), listed(given->tags())),
        rename + ", or retag both with " + subject.command("bundle --plat TAG"));
  }
  if (given->build != package.wheel.get("Build"))
    report.error(package.member("WHEEL"), "its build tag differs from the file name's",
                 "set both with `wheel tags --build`");
}

void compare_machines(const Subject& subject, const std::string& text, const policy::Tag& tag, Report& report) {
  const policy::Platform platform{tag.libc.value_or(subject.libc()), tag.arch};
  const auto fits = [&](const resolve::LibraryPtr& it) { return resolve::belongs(*it->file, platform); };
  const bool some_fit = std::ranges::any_of(subject.installation.own(), fits);
  for (const resolve::LibraryPtr& file : subject.installation.own()) {
    if (fits(file) || (some_fit && !file->file->looks_loadable()) || !report.first(file->name, "machine")) continue;
    const policy::Platform found = resolve::platform_of(*file->file);
    report.error(file->name,
                 fmt::format("it is built for {} with {}, which breaks `{}`", found.arch, name_of(found.libc), text),
                 fmt::format("rebuild it or retag the wheel; if it is never loaded there, pass `--ignore {}`",
                             shell_word("tag:" + file->name)));
  }
}

}  // namespace

void check_archive(const Subject& subject, Report& report) {
  std::map<std::string, Strings> flaws;
  for (const zip::Flaw& flaw : subject.packing.flaws) flaws[flaw.what].push_back(flaw.member);
  for (const auto& [what, members] : flaws) {
    report.error(members[0],
                 fmt::format("PyPI or uv would refuse the archive: it has {}{}", what,
                             members.size() > 1 ? fmt::format(", {} times", members.size()) : ""),
                 "mend it with " + subject.command("edit"));
  }
  for (const zip::Flaw& flaw : subject.packing.incurable)
    report.error(flaw.member, "PyPI or uv would refuse the archive: it has " + flaw.what, "rebuild the wheel");
  std::uint64_t unpacked = 0;
  for (const tree::FilePtr& member : subject.tree().files()) unpacked += member->size();
  if (unpacked > 64 * kMiB && unpacked / subject.packing.size >= 50) {
    report.error(
        "",
        fmt::format("PyPI would refuse the archive: it unpacks to {}, over 50 times its size", format_size(unpacked)),
        "leave out or shrink the members that are mostly padding");
  }
}

void check_record(const Subject& subject, Report& report) {
  for (const wheel::RecordFault& fault : subject.packing.record_faults) {
    report.error(fault.member, "it " + fault.what,
                 "if the contents are right, mend RECORD with " + subject.command("edit"));
  }
}

void check_metadata(const Subject& subject, Report& report) {
  const wheel::Package& package = subject.tree().package();
  compare_names(subject, report);
  for (const auto& [name, other] : tree::find_clashes(subject.tree()))
    report.error(name, fmt::format("it cannot be installed, since `{}` takes its place", other),
                 "remove or rename one of them");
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
  for (const std::string& file :
       package.metadata.get("Metadata-Version") >= "2.4" ? package.metadata.all("License-File") : Strings{}) {
    if (subject.tree().find(package.member("licenses/" + file)) != nullptr) continue;
    report.error(
        package.member("METADATA"),
        fmt::format("it declares the licence file `{}`, which is not in `licenses/`, so PyPI refuses it", file),
        "rebuild the wheel");
  }
}

void check_tag(const Subject& subject, Report& report) {
  Strings tags = subject.tree().package().platforms();
  if (!subject.options.plat.empty() && subject.options.plat != "auto") add_once(tags, subject.options.plat);
  const bool check_isa = !subject.options.disable_isa_check;
  const std::string retag = "give it its true tag with " + subject.command("bundle");
  std::ranges::stable_sort(tags, {},
                           [](const std::string& it) { return policy::Tag::parse(it).value_or(policy::Tag{}).minor; });
  for (const std::string& text : tags) {
    const std::optional<policy::Tag> tag = policy::Tag::parse(text);
    if (text == "any" &&
        std::ranges::any_of(subject.installation.own(), [](const auto& it) { return it->file->looks_loadable(); })) {
      report.error(subject.installation.own()[0]->name, "the tag `any` claims every platform, but this is native code",
                   retag);
    }
    if (!tag) continue;
    if (!tag->libc) report.error("", fmt::format("the tag `{}` promises nothing, and PyPI refuses it", text), retag);
    compare_machines(subject, text, *tag, report);
    const std::optional<policy::Policy> policy = policy::policy_for(text);
    if (tag->libc && !policy) report.error("", fmt::format("no policy defines the tag `{}`", text), retag);
    if (!policy || tag->libc != subject.libc()) continue;
    for (const resolve::Breach& breach : resolve::breaches(subject.graph, *policy, check_isa)) {
      if (!report.first(breach.file,
                        fmt::format("{} {}", breach.violation.library, static_cast<int>(breach.violation.kind))))
        continue;
      report.error(breach.file, fmt::format("it {}, which breaks `{}`", breach.violation.what, text), breach.hint());
    }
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
               "try `--keep-arch`, `--strip`, `--link nvidia` or `-z 12`; " + subject.command("show") +
                   " shows where the bytes go");
}

}  // namespace wheelfix::check
