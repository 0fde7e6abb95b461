#include "wheelfix/check/rules.hpp"
#include "wheelfix/resolve/platforms.hpp"
#include "wheelfix/resolve/verdict.hpp"

namespace wheelfix::check {
namespace {

void compare_machines(const Subject& subject, const std::string& text, const policy::Tag& tag, Report& report) {
  const policy::Platform platform{tag.libc.value_or(subject.libc()), tag.arch};
  const auto fits = [&](const resolve::LibraryPtr& it) { return resolve::belongs(*it->file, platform); };
  const bool some_fit = std::ranges::any_of(subject.installation.own(), fits);
  for (const resolve::LibraryPtr& file : subject.installation.own()) {
    if (fits(file) || (some_fit && !file->file->looks_loadable()) || !report.first(file->name, "machine")) continue;
    const policy::Platform found = resolve::platform_of(*file->file);
    report
        .error(file->name,
               fmt::format("it is built for {} with {}, which breaks `{}`", found.arch, name_of(found.libc), text),
               fmt::format("rebuild it or retag the wheel; if it is never loaded there, pass `--ignore {}`",
                           shell_word("tag:" + file->name)))
        .about({text});
  }
}

void compare_policy(const Subject& subject, const policy::Policy& policy, const std::string& text, Report& report) {
  for (const resolve::Breach& breach : resolve::breaches(subject.graph, policy, !subject.options.disable_isa_check)) {
    const std::string topic = fmt::format("{} {}", breach.violation.library, static_cast<int>(breach.violation.kind));
    if (!report.first(breach.file, topic)) continue;
    report.error(breach.file, fmt::format("it {}, which breaks `{}`", breach.violation.what, text), breach.hint())
        .about({text, breach.violation.library})
        .about(breach.violation.symbols)
        .cause = topic;
  }
}

}  // namespace

void check_tag(const Subject& subject, Report& report) {
  if (subject.is_installed()) return;    // the loader shows whether it suits this machine
  if (subject.options.together) return;  // a tag is a promise to other machines than the one that installs it
  // Installers and PyPI go by the file's name.
  const wheel::Package& package = subject.package();
  Strings tags = package.claimed_name().platforms;
  for (const std::string& tag : package.platforms()) {
    if (policy::policy_for(tag)) add_once(tags, tag);
  }
  if (!subject.options.plat.empty() && subject.options.plat != "auto") add_once(tags, subject.options.plat);
  std::ranges::stable_sort(tags, {},
                           [](const std::string& it) { return policy::Tag::parse(it).value_or(policy::Tag{}).minor; });

  const std::string retag = "give it its true tag with " + subject.command("bundle");
  const std::vector<resolve::LibraryPtr>& files = subject.installation.own();
  const auto native = std::ranges::find_if(files, [](const auto& it) { return it->file->looks_loadable(); });
  for (const std::string& text : tags) {
    const std::optional<policy::Tag> tag = policy::Tag::parse(text);
    const std::optional<policy::Policy> policy = policy::policy_for(text);
    if (text == "any" && native != files.end())
      report.error((*native)->name, "the tag `any` claims every platform, but this is native code", retag);
    if (!tag) {
      if (!matches_any({"any", "macosx_*", "win*"}, text))
        report.error("", fmt::format("no installer knows the tag `{}`", text), retag).about({text});
      continue;
    }
    if (!tag->libc && text != "linux_armv6l" && text != "linux_armv7l")
      report.error("", fmt::format("the tag `{}` promises nothing, and PyPI refuses it", text), retag).about({text});
    if (!tag->libc && subject.libc() == policy::Libc::musl) {
      report.error("", fmt::format("it is built for musl, but the tag `{}` offers it to glibc too", text), retag)
          .about({text, "musl"});
    }
    compare_machines(subject, text, *tag, report);
    if (tag->libc && !policy)
      report.error("", fmt::format("no policy defines the tag `{}`", text), retag).about({text});
    if (policy && tag->libc == subject.libc()) compare_policy(subject, *policy, text, report);
  }
}

}  // namespace wheelfix::check
