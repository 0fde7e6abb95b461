#include "wheelfix/check/rules.hpp"
#include "wheelfix/io/hash.hpp"
#include "wheelfix/io/limits.hpp"

namespace wheelfix::check {
namespace {

using resolve::LibraryPtr;

/// Whether the loader would have an object of this name by the time that it checks versions.
bool is_loaded(const std::string& name, const resolve::Load& load) {
  if (policy::is_loader(name, policy::Libc::glibc) || name == "libc.so.6") return true;
  return std::ranges::any_of(load.edges, [&](const auto& it) { return it.name() == name && !has(name, "$"); }) ||
         std::ranges::any_of(load.nodes, [&](const auto& it) { return it.library->linkage().soname == name; });
}

/// The version needs that name no library which the file lists. Nearly every file has none.
std::vector<const elf::VersionNeed*> unlisted_needs(const resolve::Library& file) {
  std::vector<const elf::VersionNeed*> needs;
  for (const elf::VersionNeed& need : file.facts().version_needs) {
    if (!contains(file.linkage().needed, need.file) || has(need.file, "$")) needs.push_back(&need);
  }
  return needs;
}

void check_version_needs(const Subject& subject, Report& report) {
  std::unordered_map<const resolve::Library*, std::vector<const elf::VersionNeed*>> suspects;
  for (const LibraryPtr& file : subject.installation.own()) {
    if (auto needs = unlisted_needs(*file); !needs.empty()) suspects[file.get()] = std::move(needs);
  }
  if (suspects.empty()) return;
  for (const resolve::Load& load : subject.graph.loads()) {
    for (const resolve::Node& node : load.nodes) {
      const std::string& file = node.library->name;
      for (const elf::VersionNeed* need : suspects[node.library]) {
        if (is_loaded(need->file, load) || !report.first(file, need->file)) continue;
        const std::string restore =
            subject.command("--only " + shell_word(file) + " --add-needed " + shell_word(need->file));
        report.error(
            file,
            fmt::format("it needs the version `{}` of `{}`, which nothing loads, so the loader aborts", need->version,
                        need->file),
            fmt::format("restore the dependency with {}; wheelfix's `--remove-needed` takes version needs along",
                        restore));
      }
    }
  }
}

}  // namespace

void check_elf(const Subject& subject, Report& report) {
  const std::string rebuild = "rebuild it; if a tool edited it, start again from the linker's output";
  for (const tree::FilePtr& file : subject.tree().files()) {
    const tree::Body& body = file->body();
    if (!body.damage.empty() && file->looks_loadable())
      report.error(file->name(), "it cannot be loaded: " + body.damage, rebuild);
    if (!body.facts || !body.facts->dynamic) continue;
    for (const std::string& fault : body.facts->faults) report.error(file->name(), fault, rebuild);
  }
  if (subject.libc() == policy::Libc::glibc) check_version_needs(subject, report);  // other loaders ignore them
}

void check_execstack(const Subject& subject, Report& report) {
  for (const LibraryPtr& file : subject.installation.own()) {
    if (file->facts().program || !file->facts().dynamic || !policy::wants_executable_stack(file->facts())) continue;
    // Only glibc takes silence for a request.
    if (file->linkage().stack == elf::Stack::unmarked && subject.libc() != policy::Libc::glibc) continue;
    report.error(file->name, "it asks for an executable stack, which glibc 2.41 and later refuse to load",
                 "link with `-z noexecstack`, or run " + subject.command("--clear-execstack"));
  }
}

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
    report.error(file->name,
                 driver ? fmt::format("`{}` is part of the GPU driver, and works only as the machine's own copy", name)
                        : fmt::format("`{}` is a stub, which links but does nothing", name),
                 "take it out with " + subject.command("--force --remove-file " + shell_word(file->name)));
  }
}

void check_rpath(const Subject& subject, Report& report) {
  for (const LibraryPtr& file : subject.installation.own()) {
    Strings entries = split(file->linkage().search_path(), ":");
    std::erase_if(entries, resolve::is_origin_relative);
    if (entries.empty() || subject.catalogue.vendor(file->file_name()) != nullptr) continue;
    report.warning(
        file->name,
        "its search path has entries that depend on the machine or the working directory: " + listed(entries),
        subject.command("bundle") + " drops them");
  }
}

void check_duplicate(const Subject& subject, Report& report) {
  std::map<Bytes, std::string> seen;
  for (const LibraryPtr& file : subject.installation.own()) {
    const auto [first, fresh] = seen.emplace(hash_of(file->file->content()), file->name);
    if (fresh || file->facts().program) continue;
    report.warning(file->name,
                   fmt::format("it is identical to `{}`, and costs {}", first->second,
                               format_size(file->file->listing().packed_size)),
                   "keep the one that is asked for by name, and `--remove-file` the other");
  }
}

void check_libpython(const Subject& subject, Report& report) {
  if (subject.libc() == policy::Libc::android) return;
  subject.for_each_dependency([&](const resolve::Load&, const resolve::Edge& edge) {
    const std::string& file = edge.dependency->by->name;
    if (edge.kind() != resolve::DependencyKind::interpreter || edge.dependency->for_program ||
        !report.first(file, edge.name()))
      return;
    report.warning(file, fmt::format("it needs `{}`, which many builds of Python lack", edge.name()),
                   subject.command("bundle") + " removes that from libraries");
  });
}

void check_debug_info(const Subject& subject, Report& report) {
  for (const LibraryPtr& file : subject.installation.own()) {
    if (file->facts().debug_bytes == 0 || !file->facts().dynamic ||
        subject.catalogue.vendor(file->file_name()) != nullptr)
      continue;
    report.warning(file->name,
                   fmt::format("it carries {} of debug information", format_size(file->facts().debug_bytes)),
                   "remove it with " + subject.command("--strip"));
  }
}

void check_licence(const Subject& subject, Report& report) {
  for (const LibraryPtr& file : subject.installation.own()) {
    const gpu::VendorLibrary* vendor = subject.catalogue.vendor(gpu::unhashed(file->file_name()));
    if (vendor == nullptr || vendor->redistributable) continue;
    report.warning(file->name, fmt::format("this part of {} is not listed as redistributable", vendor->product),
                   "read its licence, or depend on the vendor's wheel with `--link`");
  }
}

}  // namespace wheelfix::check
