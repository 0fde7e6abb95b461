// Rules on single ELF files: those that a loader rejects, and those that load but should not be shipped as they are.
#include "check/rules.hpp"
#include "wheelfix/io/hash.hpp"
#include "wheelfix/io/limits.hpp"

namespace wheelfix::check {
namespace {

using resolve::LibraryPtr;

/// Returns true if the load requests a library by this name. glibc matches a version requirement against the requested
/// names, and not against a SONAME that nothing requested.
bool is_loaded(const std::string& name, const resolve::Load& load) {
  if (policy::is_loader(name, policy::Libc::glibc) || name == "libc.so.6") return true;
  return std::ranges::any_of(load.edges, [&](const auto& edge) { return edge.name() == name && !has(name, "$"); });
}

/// Returns the version requirements on libraries that are not in the file's DT_NEEDED entries. These are rare.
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
        Finding& finding = report.error(
            file, fmt::format("ld.so will abort when it loads this file: no DT_NEEDED entry for `{}`", need->file),
            {"restore the entry with " + restore,
             "to remove a dependency safely, use wheelfix's `--remove-needed`, which also removes its version "
             "requirements"});
        finding.with_note(fmt::format("the file requires symbol version `{}` from `{}`, but nothing loads that library",
                                      need->version, need->file));
        finding.cause = fmt::format("{} {}", need->file, need->version);
        finding.about({need->file, need->version}).at =
            context.at(load, static_cast<resolve::NodeIndex>(&node - load.nodes.data()));
      }
    }
  }
}

void check_openable(const RuleContext& context, Report& report) {
  for (const LibraryPtr& file : context.installation.own()) {
    if (file->elf_info().program && file->name.ends_with(".so") && file->is_extension_module())
      report
          .error(file->name, "cannot dlopen this extension module: it is linked as an executable",
                 "link the module with `-shared`")
          .of_kind("linked-as-executable");
  }
  for (const resolve::Load& load : context.graph.loads()) {
    for (const resolve::Node& node : load.nodes) {
      const resolve::Library& file = *node.library;
      if (!file.is_own()) continue;
      if (file.elf_info().demands.no_dlopen && !load.root->elf_info().program && report.first(file.name, "dlopen")) {
        Finding& finding = report
                               .error(file.name, "cannot dlopen this library: it has the DF_1_NOOPEN flag",
                                      "link the library without `-z nodlopen`")
                               .of_kind("nodlopen");
        finding.depends_on_use = !load.root->is_extension_module();
      }
    }
  }
}

void check_well_formed(const tree::Tree& tree, Report& report) {
  const Hints rebuild = "rebuild the file, and skip any tool that edited it after linking";
  for (const tree::FilePtr& file : tree.files()) {
    const tree::Body& body = file->body();
    if (!body.parse_error.empty() && file->looks_loadable())
      report.error(file->name(), "cannot load this file: " + body.parse_error, rebuild).of_kind("unreadable");
    if (!body.elf_info || !body.elf_info->dynamic) continue;
    for (const std::string& problem : body.elf_info->faults)
      report.error(file->name(), "invalid ELF program header: " + problem, rebuild).of_kind("segment-layout");
  }
}

void check_for_glibc(const resolve::Library& file, Report& report) {
  const elf::ElfInfo& elf_info = file.elf_info();
  if (!elf_info.dynamic ||
      policy::libc_of(elf_info, policy::Libc::glibc).value_or(policy::Libc::glibc) != policy::Libc::glibc)
    return;
  if (!elf_info.program && file.file->looks_loadable()) {
    for (const std::string& problem : elf_info.demands.header_errors)
      report
          .error(file.name, fmt::format("ld.so will reject this file: its ELF header has {}", problem),
                 "rebuild the file for Linux")
          .of_kind("elf-header");
  }
  const bool has_relr_version =
      std::ranges::count(elf_info.version_needs, "GLIBC_ABI_DT_RELR", &elf::VersionNeed::version) != 0;
  if (elf_info.demands.packed_relocations && !has_relr_version && !elf_info.version_needs.empty() &&
      contains(elf_info.linkage.needed, "libc.so.6")) {
    report
        .error(file.name, "uses packed relocations (DT_RELR) without requiring the version `GLIBC_ABI_DT_RELR`",
               {"link with `-z pack-relative-relocs`, which adds the version requirement",
                "link without packed relocations"})
        .with_note("new versions of glibc reject such a file, and old ones crash")
        .of_kind("packed-relocations");
  }
}

}  // namespace

void check_elf(const RuleContext& context, Report& report) {
  for (const tree::Tree& tree : context.installation.trees()) check_well_formed(tree, report);
  if (context.libc() != policy::Libc::glibc) return;  // only glibc's loader enforces the rest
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
        .error(file->name, "requires an executable stack",
               {"link with `-z noexecstack`",
                "to clear the flag without relinking, run " + context.command("--clear-execstack")})
        .with_note("glibc 2.41 and later cannot dlopen such a library")
        .of_kind("executable-stack");
  }
}

void check_static_tls(const RuleContext& context, Report& report) {
  // glibc reserves about 1.7 KiB of static TLS for all the libraries that a process dlopens. musl reserves none.
  constexpr std::uint64_t kDlopenLimit = 2 * kKiB;
  constexpr std::uint64_t kWarningThreshold = 512;
  const std::string hint = "build without `-ftls-model=initial-exec`";
  for (const resolve::Load& load : context.graph.loads()) {
    if (load.root->elf_info().program) continue;
    std::uint64_t total = 0;
    const resolve::Library* largest = nullptr;
    for (const resolve::Node& node : load.nodes) {
      const std::uint64_t size = node.library->elf_info().demands.static_tls;
      if (size == 0 || node.through_plugin || node.library->origin == resolve::Origin::system) continue;
      total += std::min(size, kGiB);
      if (node.library->is_own() && (largest == nullptr || size > largest->elf_info().demands.static_tls))
        largest = node.library;
    }
    const bool fails = total > kDlopenLimit || context.libc() != policy::Libc::glibc;
    if (largest == nullptr || (!fails && total <= kWarningThreshold)) continue;
    const auto add_finding = [&](Severity severity, const std::string& reason) {
      if (!report.first(largest->name, reason)) return;
      const std::string message = fmt::format("loading this file needs {} of static TLS", format_size(total));
      report.add(severity, largest->name, message, hint).with_note(reason).of_kind("static-tls").cause = reason;
    };
    const resolve::Library& root = *load.root;
    if (!fails) {
      add_finding(Severity::warning,
                  "that is much of the space that a process has, so loading may fail after other imports");
    } else if (!root.is_extension_module() &&
               context.load_hints().puts_in_ld_preload(root.distribution, root.file_name())) {
      add_finding(Severity::warning, "the library works in LD_PRELOAD, but `dlopen` cannot allocate that much");
    } else {
      add_finding(Severity::error,
                  "`dlopen` will fail, because it cannot allocate that much memory in the static TLS block");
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
                 fmt::format("will not load on kernels with {} pages: the segment alignment is too small",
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
    const std::string message = driver ? fmt::format("GPU driver library `{}` must not be bundled", name)
                                       : fmt::format("`{}` is a link-time stub, not the real library", name);
    report
        .error(file->name, message,
               "remove the file with " + context.command("--force --remove-file " + shell_word(file->name)))
        .with_note(driver ? "only the copy that is installed with the system's driver works"
                          : "the stub satisfies the linker, but its functions do nothing")
        .about({name});
  }
}

void check_cxx_runtime(const RuleContext& context, Report& report) {
  if (context.libc() != policy::Libc::glibc) return;  // only glibc reuses a loaded library by its SONAME
  for (const LibraryPtr& file : context.installation.own()) {
    if (file->linkage().soname != "libstdc++.so.6") continue;
    report
        .warning(file->name, "bundled `libstdc++.so.6` has the same SONAME as the system's copy",
                 {"to use the system's copy, run " + context.command("--force --remove-file " + shell_word(file->name)),
                  "if the system's copy is too old, remove this one and use `wheelfix bundle --include "
                  "libstdc++.so.6`, which gives it a unique name"})
        .with_note("once this copy is loaded, every module that is imported later uses it too")
        .of_kind("system-soname");
  }
}

void check_fast_math(const RuleContext& context, Report& report) {
  for (const LibraryPtr& file : context.installation.own()) {
    if (!file->elf_info().demands.flushes_subnormals || file->elf_info().program) continue;
    report
        .warning(file->name, "loading this library makes the whole process flush subnormal numbers to zero",
                 "remove `-ffast-math` and `-Ofast` from the link command")
        .of_kind("flush-to-zero");
  }
}

void check_executable(const RuleContext& context, Report& report) {
  for (const LibraryPtr& file : context.installation.own()) {
    if (!file->elf_info().program || file->file->is_executable() || has(file->file_name(), ".")) continue;
    report
        .warning(file->name, "executable has no execute permission",
                 "run `chmod 755` on the file before the wheel is built")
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
                 fmt::format("{} has entries that are not relative to `$ORIGIN`: {}",
                             file->linkage().runpath ? "RUNPATH" : "RPATH", format_list(entries, 3)),
                 "to remove the entries, run " + context.command("bundle"))
        .with_note("such entries depend on the build host or on the working directory")
        .about(entries)
        .cause = "entries";
  }
}

void check_duplicate(const RuleContext& context, Report& report) {
  std::map<Bytes, std::string> seen;
  for (const LibraryPtr& file : context.installation.own()) {
    const auto [first, inserted] = seen.emplace(hash_of(file->file->content()), file->name);
    // Executables and extension modules are found by path, so each copy is needed.
    if (inserted || file->elf_info().program || file->is_extension_module()) continue;
    // The loader looks for the name in DT_NEEDED, which is normally the SONAME.
    const bool has_soname_as_name = file->linkage().soname == file->file_name();
    const std::string& spare = has_soname_as_name ? first->second : file->name;
    report
        .warning(file->name,
                 fmt::format("duplicate of `{}` (adds {} to the wheel)", first->second,
                             format_size(file->file->listing().packed_size)),
                 fmt::format("remove one copy with {}, which refuses if anything needs that copy",
                             context.command("--remove-file " + shell_word(spare))))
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
        .warning(file, fmt::format("depends on `{}`, which many Python installations do not have", edge.name()),
                 {"to remove the dependency, run " + context.command("bundle"),
                  "if the file embeds Python, pass `--ignore libpython`"})
        .about({edge.name()});
  });
}

void check_debug_info(const RuleContext& context, Report& report) {
  constexpr std::uint64_t kMinDebugBytes = 32 * kKiB;  // the toolchain's startup files alone add a little
  for (const LibraryPtr& file : context.installation.own()) {
    if (file->elf_info().debug_bytes < kMinDebugBytes || !file->elf_info().dynamic ||
        context.catalogue.vendor(file->file_name()) != nullptr)
      continue;
    report
        .warning(file->name, fmt::format("contains {} of debug information", format_size(file->elf_info().debug_bytes)),
                 "to remove the debug information, run " + context.command("--strip"))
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
                 {"check that the vendor's licence allows you to distribute the file",
                  link_hint(file->file_name(), context.catalogue)})
        .about({vendor->product});
  }
}

}  // namespace wheelfix::check
