// What the machine that an environment lies on puts in its way, or lacks. A clean machine has none of this.
#include "wheelfix/check/causes.hpp"
#include "wheelfix/check/rules.hpp"
#include "wheelfix/gpu/driver.hpp"
#include "wheelfix/resolve/loader.hpp"
#include "wheelfix/tree/read_disk.hpp"

namespace wheelfix::check {
namespace {

using resolve::Edge;
using resolve::Load;

bool uses_cuda(const Load& load, const gpu::Catalogue& catalogue) {
  return std::ranges::any_of(load.edges, [&](const Edge& it) {
    return it.name() == kDriverLibrary || (it.has_target() && !catalogue.cuda_majors(gpu::unhashed(it.name())).empty());
  });
}

/// What is wrong with the first copy of the driver's library, if anything.
std::optional<Finding> judge_driver(const Machine& machine) {
  const Strings copies = machine.copies_of(kDriverLibrary);
  if (copies.empty()) return std::nullopt;
  const std::string& first = copies.front();
  const std::string real = machine.root.real_path(first);
  const tree::FilePtr file = tree::file_on_disk(machine.root.on_disk(first), first);
  const std::string version = driver_version_of(machine.root, first);
  const bool is_on_path = std::ranges::count(machine.library_path, directory_of(first), &PathEntry::directory) != 0;
  const std::string remedy = is_on_path ? take_off_library_path(machine, directory_of(first))
                                        : fmt::format("`rm {} && ldconfig`", shell_word(first));
  const auto fault = [&](Severity severity, const std::string& what) {
    return Finding{Rule::driver, severity, "", fmt::format("the driver that it gets is `{}`, {}", first, what),
                   remedy,       {first}};
  };
  if (!file || !file->facts())
    return fault(Severity::error,
                 "which is no library; an image that was built under NVIDIA's runtime keeps such files");
  // On a machine that has no driver, a stub is there so that things can be built and imported.
  if (resolve::is_stub(first) || resolve::is_stub(real))
    return fault(copies.size() > 1 ? Severity::error : Severity::warning,
                 "the toolkit's stub, with which every call fails");
  if (!version.empty() && gpu::is_older_driver(version, machine.driver))
    return fault(Severity::error,
                 fmt::format("of release {}, which refuses the machine's own, {}", version, machine.driver));
  return std::nullopt;
}

/// "9.20" for the release 9.20.0.48, and for the file `libcudnn.so.9.20.0`. "" if it shows less.
std::string minor_release(const std::string& text) {
  const Strings numbers = split(has(text, ".so.") ? text.substr(text.find(".so.") + 4) : text, ".");
  return numbers.size() < 2 ? "" : numbers[0] + "." + numbers[1];
}

void judge_part(const Subject& subject, const resolve::Library& owner, const std::string& name, Report& report) {
  // A name with a minor release in it, as that of NVRTC's built-ins, is opened by that release alone.
  if (!minor_release(name).empty()) return;
  const Strings copies = subject.machine.copies_of(name);
  if (copies.empty() || !subject.installation.own_named(name).empty()) return;
  if (!mentions(owner.file->content(), name.substr(3, name.find(".so") - 3)) || !report.first(name, "")) return;
  const std::string theirs = minor_release(base_name(subject.machine.root.real_path(copies[0])));
  const std::string ours = minor_release(subject.package().metadata.get("Version"));
  if (theirs == ours) return;
  report
      .add(theirs.empty() ? Severity::warning : Severity::error, owner.name,
           fmt::format("it opens `{}`, which {} lacks, and gets this machine's `{}`, {} another release", name,
                       subject.installation.describe(owner.distribution), copies[0],
                       theirs.empty() ? "perhaps of" : "of"),
           "remove the machine's copy of that product, or install the same release of both")
      .about({name});
}

/// `ctypes.util.find_library` takes any major version, and looks in places where the loader's cache does not.
bool has_library_like(const Subject& subject, const std::string& library) {
  const std::string glob = library.substr(0, library.find(".so")) + ".so*";
  const Root& root = subject.machine.root;
  const auto holds_it = [&](const std::string& prefix) {
    return !prefix.empty() &&
           (!root.glob(prefix, "lib*/" + glob).empty() || !root.glob(prefix, "lib/*-linux-*/" + glob).empty());
  };
  return !subject.installation.locate(glob).empty() ||
         std::ranges::any_of(subject.machine.library_names(), [&](const auto& it) { return matches(glob, it); }) ||
         std::ranges::any_of(Strings{subject.options.python_prefix, "/", "/usr", "/usr/local"}, holds_it);
}

}  // namespace

std::string take_off_library_path(const Machine& machine, const std::string& directory) {
  const Root& root = machine.root;
  Strings others;
  for (const PathEntry& it : machine.library_path) {
    if (root.real_path(it.directory) != root.real_path(directory)) others.push_back(it.directory);
  }
  const std::string command =
      others.empty() ? "unset LD_LIBRARY_PATH" : "export LD_LIBRARY_PATH=" + shell_word(join(others, ":"));
  return fmt::format("`{}`, to take {} out of it", command, shell_word(directory));
}

void check_machines_driver(const Subject& subject, Report& report) {
  const std::optional<Finding> fault = subject.is_installed() ? judge_driver(subject.machine) : std::nullopt;
  if (!fault) return;
  for (const Load& load : subject.graph.loads()) {
    if (!uses_cuda(load, subject.catalogue) || !report.first(load.root->distribution, "")) continue;
    report.add(fault->severity, load.root->name, fault->message, fault->hint).about(fault->subjects).at =
        subject.at(load, 0);
  }
}

void check_sanitizer(const Subject& subject, Report& report) {
  if (has(subject.machine.variable("ASAN_OPTIONS"), "verify_asan_link_order=0")) return;
  subject.for_each_dependency([&](const Load& load, const Edge& edge) {
    if (!edge.has_target() || edge.dependency->for_program || edge.reason->kind == resolve::Reason::Kind::at_start ||
        !matches_any(known_causes().must_come_first, gpu::unhashed(edge.name())))
      return;
    report
        .error(edge.dependency->by->name,
               fmt::format("it needs `{}`, a sanitizer's runtime, which ends a process that did not start with it",
                           edge.name()),
               fmt::format("`export LD_PRELOAD={} ASAN_OPTIONS=detect_leaks=0`, or use a build without `-fsanitize`",
                           shell_word(load.library(edge.to).name)))
        .about({edge.name()})
        .at = subject.at(load, edge);
  });
}

/// A vendor's library may try a part that its wheel does not ship, and then finds the machine's.
void check_foreign_parts(const Subject& subject, Report& report) {
  if (!subject.is_installed()) return;
  std::optional<Strings> names;
  for (const resolve::LibraryPtr& owner : subject.distribution->libraries) {
    for (const auto& [glob, need] : resolve::companion_patterns(*owner, subject.catalogue)) {
      if (need == resolve::Need::optional) continue;  // another product's, of which any release will do
      if (!names) names = subject.machine.library_names();
      for (const std::string& name : *names) {
        if (name.starts_with("lib") && matches(glob, name)) judge_part(subject, *owner, name, report);
      }
    }
  }
}

void check_opened_by_name(const Subject& subject, Report& report) {
  if (!subject.is_installed()) return;
  const auto is_installed = [&](const std::string& name) { return subject.installation.package(name) != nullptr; };
  for (const Causes::Opening& it : known_causes().opening) {
    if (it.distribution != subject.distribution->name || std::ranges::any_of(it.unless, is_installed)) continue;
    for (const std::string& library : it.libraries) {
      if (matches_any(subject.options.exclude, library) || has_library_like(subject, library)) continue;
      report.error("", fmt::format("importing it opens `{}`, which this machine lacks", library), "install that")
          .about({library});
    }
  }
}

void check_compiler(const Subject& subject, Report& report) {
  if (!subject.is_installed()) return;
  const Machine& machine = subject.machine;
  for (const Causes::Compiling& it : known_causes().compiling) {
    if (it.distribution != subject.distribution->name) continue;
    const auto is_there = [&](const std::string& program) { return !machine.find_program(program).empty(); };
    if (machine.variable(it.variable).empty() && std::ranges::none_of(it.programs, is_there)) {
      report.warning("", "it compiles C when its first kernel runs, and there is no compiler on PATH", "install one")
          .about(it.programs);
    }
    const std::string& prefix = subject.options.python_prefix;
    if (!prefix.empty() && machine.root.glob(prefix, "include/python3*/Python.h").empty()) {
      report
          .warning("", "it compiles C when its first kernel runs, and Python's headers are not installed",
                   "install them")
          .about({"Python.h"});
    }
  }
}

}  // namespace wheelfix::check
