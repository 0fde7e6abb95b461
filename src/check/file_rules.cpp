#include "wheelfix/check/rules.hpp"
#include "wheelfix/io/hash.hpp"
#include "wheelfix/io/limits.hpp"

namespace wheelfix::check {

using resolve::LibraryPtr;

void check_driver(const Subject& subject, Report& report) {
  for (const LibraryPtr& file : subject.installation.own()) {
    const std::string name = gpu::unhashed(file->file_name());
    const bool driver = subject.catalogue.is_driver(name) ||
                        subject.catalogue.is_driver(gpu::unhashed(file->linkage().soname.value_or("")));
    const Content& content = file->file->content();
    const bool stub =
        subject.catalogue.vendor(name) != nullptr &&
        (resolve::is_stub(file->name) || (content.size() < 4 * kMiB && mentions(content, "the stub version of")));
    if (!driver && !stub) continue;
    report
        .error(file->name,
               driver ? fmt::format("`{}` is part of the GPU driver, and works only as the machine's own copy", name)
                      : fmt::format("`{}` is a stub, which links but does nothing", name),
               "take it out with " + subject.command("--force --remove-file " + shell_word(file->name)))
        .about({name});
  }
}

void check_cxx_runtime(const Subject& subject, Report& report) {
  if (subject.libc() != policy::Libc::glibc) return;  // only there does a SONAME serve whoever asks later
  for (const LibraryPtr& file : subject.installation.own()) {
    if (file->linkage().soname != "libstdc++.so.6") continue;
    report.warning(
        file->name,
        "it is a `libstdc++.so.6` under the system's name, and so will serve every module that is imported later",
        "leave it out, or have `bundle --include libstdc++.so.6` bring it under a name of its own");
  }
}

void check_fast_math(const Subject& subject, Report& report) {
  for (const LibraryPtr& file : subject.installation.own()) {
    if (!file->facts().demands.flushes_subnormals || file->facts().program) continue;
    report.warning(file->name, "loading it makes the whole process flush subnormal numbers to zero",
                   "leave `-ffast-math` and `-Ofast` out of its link command");
  }
}

void check_executable(const Subject& subject, Report& report) {
  for (const LibraryPtr& file : subject.installation.own()) {
    if (!file->facts().program || file->file->is_executable() || has(file->file_name(), ".")) continue;
    report.warning(file->name, "it is a program without the right to execute",
                   "give it mode 755 before the wheel is packed");
  }
}

void check_rpath(const Subject& subject, Report& report) {
  for (const LibraryPtr& file : subject.installation.own()) {
    Strings entries = split(file->linkage().search_path(), ":");
    std::erase_if(entries, resolve::is_origin_relative);
    if (entries.empty() || subject.catalogue.vendor(file->file_name()) != nullptr) continue;
    report
        .warning(
            file->name,
            "its search path has entries that depend on the machine or the working directory: " + listed(entries, 3),
            subject.command("bundle") + " drops them")
        .about(entries)
        .cause = "entries";
  }
}

void check_duplicate(const Subject& subject, Report& report) {
  std::map<Bytes, std::string> seen;
  for (const LibraryPtr& file : subject.installation.own()) {
    const auto [first, fresh] = seen.emplace(hash_of(file->file->content()), file->name);
    // Programs and modules are found by their paths, so each copy is needed.
    if (fresh || file->facts().program || file->is_extension_module()) continue;
    report
        .warning(file->name,
                 fmt::format("it is identical to `{}`, and costs {}", first->second,
                             format_size(file->file->listing().packed_size)),
                 "keep the one that is asked for by name, and `--remove-file` the other")
        .about({first->second})
        .cause = "copies";
  }
}

void check_libpython(const Subject& subject, Report& report) {
  if (subject.libc() == policy::Libc::android) return;
  subject.for_each_dependency([&](const resolve::Load&, const resolve::Edge& edge) {
    const std::string& file = edge.dependency->by->name;
    if (edge.kind() != resolve::DependencyKind::interpreter || edge.dependency->for_program ||
        !report.first(file, edge.name()))
      return;
    report
        .warning(file, fmt::format("it needs `{}`, which many builds of Python lack", edge.name()),
                 subject.command("bundle") + " removes that from libraries that do not start Python themselves")
        .about({edge.name()});
  });
}

void check_debug_info(const Subject& subject, Report& report) {
  constexpr std::uint64_t kTrifle = 32 * kKiB;  // a toolchain's start-up files alone bring some
  for (const LibraryPtr& file : subject.installation.own()) {
    if (file->facts().debug_bytes < kTrifle || !file->facts().dynamic ||
        subject.catalogue.vendor(file->file_name()) != nullptr)
      continue;
    report
        .warning(file->name, fmt::format("it carries {} of debug information", format_size(file->facts().debug_bytes)),
                 "remove it with " + subject.command("--strip"))
        .cause = "debug information";
  }
}

void check_licence(const Subject& subject, Report& report) {
  for (const LibraryPtr& file : subject.installation.own()) {
    const gpu::VendorLibrary* vendor = subject.catalogue.vendor(file->file_name());
    if (vendor == nullptr || vendor->redistributable) continue;
    report
        .warning(file->name, fmt::format("this part of {} is not listed as redistributable", vendor->product),
                 "read its licence, or depend on the vendor's wheel with `--link`")
        .about({vendor->product});
  }
}

}  // namespace wheelfix::check
