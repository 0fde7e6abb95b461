// Rules on single ELF files: those that a loader rejects, and those that load but should not be shipped as they are.
#include "check/rules.hpp"
#include "wheelfix/io/hash.hpp"
#include "wheelfix/io/limits.hpp"

namespace wheelfix::check {
namespace {

using resolve::LibraryPtr;

/// glibc matches a version need against the names that were asked for, and not against a SONAME that nothing was.
bool is_loaded(const std::string& name, const resolve::Load& load) {
  if (policy::is_loader(name, policy::Libc::glibc) || name == "libc.so.6") return true;
  return std::ranges::any_of(load.edges, [&](const auto& edge) { return edge.name() == name && !has(name, "$"); });
}

/// The version needs that name no library which the file lists. Nearly every file has none.
std::vector<const elf::VersionNeed*> unlisted_needs(const resolve::Library& file) {
  std::vector<const elf::VersionNeed*> needs;
  for (const elf::VersionNeed& need : file.elf_info().version_needs) {
    if (!contains(file.linkage().needed, need.file) || has(need.file, "$")) needs.push_back(&need);
  }
  return needs;
}

void check_version_needs(const RuleContext& context, Report& report) {
  std::unordered_map<const resolve::Library*, std::vector<const elf::VersionNeed*>> suspects;
  for (const LibraryPtr& file : context.installation.own()) {
    if (auto needs = unlisted_needs(*file); !needs.empty()) suspects[file.get()] = std::move(needs);
  }
  if (suspects.empty()) return;
  for (const resolve::Load& load : context.graph.loads()) {
    for (const resolve::Node& node : load.nodes) {
      const std::string& file = node.library->name;
      for (const elf::VersionNeed* need : suspects[node.library]) {
        if (is_loaded(need->file, load) || !report.first(file, need->file)) continue;
        const std::string restore =
            context.command("--only " + shell_word(file) + " --add-needed " + shell_word(need->file));
        report
            .error(file,
                   fmt::format("it needs the version `{}` of `{}`, which nothing loads, so the loader aborts",
                               need->version, need->file),
                   fmt::format("restore the dependency with {}; wheelfix's `--remove-needed` takes version needs along",
                               restore))
            .about({need->file, need->version})
            .at = context.at(load, static_cast<resolve::NodeIndex>(&node - load.nodes.data()));
      }
    }
  }
}

void check_openable(const RuleContext& context, Report& report) {
  for (const LibraryPtr& file : context.installation.own()) {
    if (file->elf_info().program && file->name.ends_with(".so") && file->is_extension_module())
      report.error(file->name, "it is linked as a program, which `dlopen` refuses", "link it with `-shared`")
          .of_kind("linked-as-executable");
  }
  for (const resolve::Load& load : context.graph.loads()) {
    for (const resolve::Node& node : load.nodes) {
      const resolve::Library& file = *node.library;
      if (!file.is_own()) continue;
      if (file.elf_info().demands.no_dlopen && !load.root->elf_info().program && report.first(file.name, "dlopen")) {
        Finding& finding =
            report.error(file.name, "it is marked so that `dlopen` refuses it", "link it without `-z nodlopen`")
                .of_kind("nodlopen");
        finding.depends_on_use = !load.root->is_extension_module();
      }
    }
  }
}

void check_well_formed(const tree::Tree& tree, Report& report) {
  const std::string rebuild = "rebuild it; if a tool edited it, start again from the linker's output";
  for (const tree::FilePtr& file : tree.files()) {
    const tree::Body& body = file->body();
    if (!body.damage.empty() && file->looks_loadable())
      report.error(file->name(), "it cannot be loaded: " + body.damage, rebuild).of_kind("unreadable");
    if (!body.elf_info || !body.elf_info->dynamic) continue;
    for (const std::string& problem : body.elf_info->faults)
      report.error(file->name(), problem, rebuild).of_kind("segment-layout");
  }
}

void check_for_glibc(const resolve::Library& file, Report& report) {
  const elf::ElfInfo& elf_info = file.elf_info();
  if (!elf_info.dynamic ||
      policy::libc_of(elf_info, policy::Libc::glibc).value_or(policy::Libc::glibc) != policy::Libc::glibc)
    return;
  if (!elf_info.program && file.file->looks_loadable()) {
    for (const std::string& problem : elf_info.demands.header_faults)
      report
          .error(file.name, fmt::format("its ELF header has {}, which the loader refuses", problem),
                 "rebuild it for Linux")
          .of_kind("elf-header");
  }
  const bool has_relr_version =
      std::ranges::count(elf_info.version_needs, "GLIBC_ABI_DT_RELR", &elf::VersionNeed::version) != 0;
  if (elf_info.demands.packed_relocations && !has_relr_version && !elf_info.version_needs.empty() &&
      contains(elf_info.linkage.needed, "libc.so.6")) {
    report
        .error(file.name,
               "it has packed relocations (DT_RELR) without the version need for them: new loaders refuse it, and "
               "old ones crash",
               "link with `-z pack-relative-relocs`, or without packing")
        .of_kind("packed-relocations");
  }
}

}  // namespace

void check_elf(const RuleContext& context, Report& report) {
  for (const tree::Tree& tree : context.installation.trees()) check_well_formed(tree, report);
  if (context.libc() != policy::Libc::glibc) return;  // other loaders mind none of the rest
  for (const LibraryPtr& file : context.installation.own()) check_for_glibc(*file, report);
  check_version_needs(context, report);
  check_openable(context, report);
}

void check_execstack(const RuleContext& context, Report& report) {
  if (context.libc() != policy::Libc::glibc) return;
  for (const LibraryPtr& file : context.installation.own()) {
    if (file->elf_info().program || !file->elf_info().dynamic || !policy::wants_executable_stack(file->elf_info()))
      continue;
    report
        .error(file->name, "it asks for an executable stack, which glibc 2.41 and later refuse to load",
               "link with `-z noexecstack`, or run " + context.command("--clear-execstack"))
        .of_kind("executable-stack");
  }
}

void check_static_tls(const RuleContext& context, Report& report) {
  // glibc keeps about 1.7 KiB for all that a process ever dlopens, and musl nothing.
  constexpr std::uint64_t kDlopenLimit = 2 * kKiB;
  constexpr std::uint64_t kWarningThreshold = 512;
  const std::string hint = "build it without `-ftls-model=initial-exec`";
  for (const resolve::Load& load : context.graph.loads()) {
    if (load.root->elf_info().program) continue;
    std::uint64_t total = 0;
    const resolve::Library* largest = nullptr;
    for (const resolve::Node& node : load.nodes) {
      const std::uint64_t size = node.library->elf_info().demands.static_tls;
      if (size == 0 || node.through_plugin || node.library->origin == resolve::Origin::build_machine) continue;
      total += std::min(size, kGiB);
      if (node.library->is_own() && (largest == nullptr || size > largest->elf_info().demands.static_tls))
        largest = node.library;
    }
    const bool fails = total > kDlopenLimit || context.libc() != policy::Libc::glibc;
    if (largest == nullptr || (!fails && total <= kWarningThreshold)) continue;
    const auto add_finding = [&](Severity severity, const std::string& cause, const std::string& consequence) {
      if (!report.first(largest->name, cause)) return;
      const std::string message = fmt::format("loading it takes {} of static TLS, {}", format_size(total), consequence);
      report.add(severity, largest->name, message, hint).of_kind("static-tls").cause = cause;
    };
    const resolve::Library& root = *load.root;
    if (!fails) {
      add_finding(Severity::warning, "little room", "much of what a process has, so it may fail after other imports");
    } else if (!root.is_extension_module() &&
               context.load_hints().puts_in_ld_preload(root.distribution, root.file_name())) {
      add_finding(Severity::warning, "only preloaded", "so it works in LD_PRELOAD, but not through `dlopen`");
    } else {
      add_finding(Severity::error, "no room", "for which `dlopen` has no room");
    }
  }
}

void check_page_size(const RuleContext& context, Report& report) {
  const std::string& arch = context.graph.platform().arch;
  if (arch != "aarch64" && arch != "ppc64le") return;
  const std::uint64_t page = context.libc() == policy::Libc::android ? 16 * kKiB : 64 * kKiB;
  for (const resolve::LibraryPtr& file : context.installation.own()) {
    if (!file->elf_info().dynamic || policy::arch_of(file->elf_info()) != arch ||
        file->elf_info().demands.page_size >= page)
      continue;
    report
        .warning(file->name,
                 fmt::format("its segments are not aligned for kernels with pages of {}, where it will not load",
                             format_size(page)),
                 fmt::format("link with `-z max-page-size={}`", page))
        .of_kind("segment-alignment");
  }
}

void check_driver(const RuleContext& context, Report& report) {
  for (const LibraryPtr& file : context.installation.own()) {
    const std::string name = gpu::unhashed(file->file_name());
    const bool driver = context.catalogue.is_driver(name) ||
                        context.catalogue.is_driver(gpu::unhashed(file->linkage().soname.value_or("")));
    const Content& content = file->file->content();
    const bool stub =
        context.catalogue.vendor(name) != nullptr &&
        (resolve::is_stub(file->name) || (content.size() < 4 * kMiB && mentions(content, "the stub version of")));
    if (!driver && !stub) continue;
    report
        .error(file->name,
               driver ? fmt::format("`{}` is part of the GPU driver, and works only as the machine's own copy", name)
                      : fmt::format("`{}` is a stub, which links but does nothing", name),
               "take it out with " + context.command("--force --remove-file " + shell_word(file->name)))
        .about({name});
  }
}

void check_cxx_runtime(const RuleContext& context, Report& report) {
  if (context.libc() != policy::Libc::glibc) return;  // only there does a SONAME serve whoever asks later
  for (const LibraryPtr& file : context.installation.own()) {
    if (file->linkage().soname != "libstdc++.so.6") continue;
    report
        .warning(
            file->name,
            "it is a `libstdc++.so.6` under the system's name, and so will serve every module that is imported later",
            "leave it out, or have `bundle --include libstdc++.so.6` bring it under a name of its own")
        .of_kind("system-soname");
  }
}

void check_fast_math(const RuleContext& context, Report& report) {
  for (const LibraryPtr& file : context.installation.own()) {
    if (!file->elf_info().demands.flushes_subnormals || file->elf_info().program) continue;
    report
        .warning(file->name, "loading it makes the whole process flush subnormal numbers to zero",
                 "leave `-ffast-math` and `-Ofast` out of its link command")
        .of_kind("flush-to-zero");
  }
}

void check_executable(const RuleContext& context, Report& report) {
  for (const LibraryPtr& file : context.installation.own()) {
    if (!file->elf_info().program || file->file->is_executable() || has(file->file_name(), ".")) continue;
    report
        .warning(file->name, "it is a program without the right to execute",
                 "give it mode 755 before the wheel is packed")
        .of_kind("file-mode");
  }
}

void check_rpath(const RuleContext& context, Report& report) {
  for (const LibraryPtr& file : context.installation.own()) {
    Strings entries = split(file->linkage().search_path(), ":");
    std::erase_if(entries, resolve::is_origin_relative);
    if (entries.empty() || context.catalogue.vendor(file->file_name()) != nullptr) continue;
    report
        .warning(file->name,
                 "its search path has entries that depend on the machine or the working directory: " +
                     format_list(entries, 3),
                 context.command("bundle") + " drops them")
        .about(entries)
        .cause = "entries";
  }
}

void check_duplicate(const RuleContext& context, Report& report) {
  std::map<Bytes, std::string> seen;
  for (const LibraryPtr& file : context.installation.own()) {
    const auto [first, inserted] = seen.emplace(hash_of(file->file->content()), file->name);
    // Programs and modules are found by their paths, so each copy is needed.
    if (inserted || file->elf_info().program || file->is_extension_module()) continue;
    report
        .warning(file->name,
                 fmt::format("it is identical to `{}`, and costs {}", first->second,
                             format_size(file->file->listing().packed_size)),
                 "keep the one that is asked for by name, and `--remove-file` the other")
        .about({first->second})
        .cause = "copies";
  }
}

void check_libpython(const RuleContext& context, Report& report) {
  if (context.libc() == policy::Libc::android) return;
  context.for_each_dependency([&](const resolve::Load&, const resolve::Edge& edge) {
    const std::string& file = edge.dependency->by->name;
    if (edge.kind() != resolve::DependencyKind::interpreter || edge.dependency->for_program ||
        !report.first(file, edge.name()))
      return;
    report
        .warning(file, fmt::format("it needs `{}`, which many builds of Python lack", edge.name()),
                 context.command("bundle") + " removes that from libraries that do not start Python themselves")
        .about({edge.name()});
  });
}

void check_debug_info(const RuleContext& context, Report& report) {
  constexpr std::uint64_t kMinDebugBytes = 32 * kKiB;  // a toolchain's start-up files alone bring some
  for (const LibraryPtr& file : context.installation.own()) {
    if (file->elf_info().debug_bytes < kMinDebugBytes || !file->elf_info().dynamic ||
        context.catalogue.vendor(file->file_name()) != nullptr)
      continue;
    report
        .warning(file->name,
                 fmt::format("it carries {} of debug information", format_size(file->elf_info().debug_bytes)),
                 "remove it with " + context.command("--strip"))
        .of_kind("debug-sections")
        .cause = "debug information";
  }
}

void check_licence(const RuleContext& context, Report& report) {
  for (const LibraryPtr& file : context.installation.own()) {
    const gpu::VendorLibrary* vendor = context.catalogue.vendor(file->file_name());
    if (vendor == nullptr || vendor->redistributable) continue;
    report
        .warning(file->name, fmt::format("this part of {} is not listed as redistributable", vendor->product),
                 "read its licence, or depend on the vendor's wheel with `--link`")
        .about({vendor->product});
  }
}

}  // namespace wheelfix::check
