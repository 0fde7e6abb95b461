// Rules on GPU code, drivers and the GPU libraries that a file opens with dlopen.
#include "check/missing_packages.hpp"
#include "check/rules.hpp"
#include "wheelfix/check/coverage.hpp"
#include "wheelfix/python/names.hpp"
#include "wheelfix/resolve/devices.hpp"

namespace wheelfix::check {
namespace {

using resolve::DeviceFile;

std::vector<DeviceFile> files_to_check(const RuleContext& context) {
  std::vector<DeviceFile> files = context.devices.get();
  std::erase_if(files, [&](const DeviceFile& file) { return context.is_vendor_library(file.name); });
  return merge_standalone_files(files);
}

void report_unsupported_gpu(GpuSupport support, const std::string& gpu, const Strings& present, const Hints& hints,
                            Report& report) {
  std::string message = fmt::format("no GPU code found for `{}`", gpu);
  std::string reason;
  if (support == GpuSupport::helper_ptx_only) {
    message = fmt::format("the largest GPU library has no code for `{}`", gpu);
    reason = fmt::format("only smaller files have PTX that runs on `{}`", gpu);
  } else if (support == GpuSupport::leftovers_only) {
    message = fmt::format("almost none of the GPU code runs on `{}`", gpu);
    reason = "the few fatbins that do are probably left over from pruning or from a static library";
  }
  report.error("", message, hints)
      .with_note(reason)
      .with_note(present.empty()
                     ? "the package has no GPU code of its own; check that its build had GPU support enabled"
                     : "the package has GPU code only for: " + join(present, ", "))
      .about({gpu});
}

void check_gpu(const std::vector<DeviceFile>& files, const gpu::Arch& gpu, const Strings& present, Report& report) {
  const std::string name = gpu.full_name();
  const std::string hint = fmt::format("add `{}` to the build's GPU architectures", name);
  if (const GpuSupport support = gpu_support_of(files, gpu);
      support != GpuSupport::supported && support != GpuSupport::unchecked)
    return report_unsupported_gpu(support, name, present, hint, report);
  for (const DeviceFile& file : files) {
    const Coverage coverage(file.code, gpu);
    const std::string total = pluralize(coverage.containers, "fatbin");
    if (const std::size_t missing = coverage.unsupported - coverage.unsupported_blank; missing != 0) {
      report
          .warning(file.name, fmt::format("no code for `{}` in {} of {}", name, missing, total),
                   fmt::format(
                       "unless those kernels are only for other GPUs, add `{}` to the build's GPU architectures", name))
          .about({name})
          .cause = name;
    }
    if (coverage.unchecked != 0) {
      report
          .warning(file.name, fmt::format("cannot check {} of {} for `{}`", coverage.unchecked, total, name),
                   "inspect the file with the vendor's tools, such as `cuobjdump`")
          .with_note("the code is of a kind that this version of wheelfix does not know")
          .about({name})
          .cause = "not checked";
    }
    if (coverage.toolkit_dependent != 0) {
      report
          .warning(file.name, fmt::format("{} of {} may not run on `{}`", coverage.toolkit_dependent, total, name),
                   hint)
          .with_note(fmt::format("the code is for desktop GPUs, and runs on `{}` only with some CUDA toolkits", name))
          .about({name})
          .cause = name + " toolkit-dependent";
    }
    if (coverage.ptx_only != 0 && gpu.code == gpu::Code::cubin) {
      report
          .note(file.name, fmt::format("only PTX is available for `{}` in {} of {}", name, coverage.ptx_only, total),
                hint)
          .with_note("PTX is compiled at run time, which is slow and needs a driver at least as new as the toolkit")
          .about({name})
          .cause = name;
    }
  }
}

/// Checks libraries such as rocBLAS, which read their kernels from separate files for each GPU.
void check_kernel_files(const RuleContext& context, const resolve::Library& library, const gpu::Archs& gpus,
                        Report& report) {
  const gpu::VendorLibrary* vendor = context.catalogue.vendor(library.name);
  if (vendor == nullptr || vendor->needs_data_if.empty()) return;
  Strings kernels;
  for (const std::string& data : vendor->data) {
    const std::string top = join_path(directory_of(library.name), data) + "/";
    for (const tree::FilePtr& file : context.distribution->files) {
      if (!file->name().starts_with(top)) continue;
      // Files that are shared by all GPUs are not enough on their own.
      if (std::string path = file->name().substr(top.size()); !gpu::data_matches_gpus(path, {}))
        kernels.push_back(path);
    }
  }
  if (kernels.empty()) return;  // another wheel or the system provides them
  for (const gpu::Arch& gpu : gpus) {
    if (gpu.code != gpu::Code::amd || !gpu::gpus_with_data(kernels, {gpu}).empty()) continue;
    report
        .warning(library.name, fmt::format("{} has no kernel files for `{}`", vendor->product, gpu.name()),
                 fmt::format("bundle a build of {} that supports `{}`", vendor->product, gpu.name()))
        .with_note(fmt::format("calls to {} will fail on that GPU", vendor->product))
        .about({gpu.name()});
  }
}

/// Returns the names of the libraries that a file may open at run time.
Strings names_in(const tree::File& file) {
  if (file.elf_info() || file.body().mentioned.empty()) return file.body().mentioned;
  Strings names;
  if (!resolve::is_python_source(file)) return names;
  const std::string text = text_of(file.content());
  for (const python::Literal& literal : python::scan_source(text).literals) {
    if (literal.text.starts_with("lib")) names.emplace_back(literal.text);
  }
  return names;
}

/// Checks the driver for an installed distribution. If it has builds for several CUDA versions, the one that accepts
/// the oldest driver counts.
void check_installed_driver_version(const RuleContext& context, const std::map<std::string, gpu::DriverNeed>& by_file,
                                    const std::string& driver, Report& report) {
  std::optional<gpu::DriverNeed> least;
  for (const resolve::Load* load : context.loads) {
    if (load->has_missing_library()) continue;
    std::map<std::string, gpu::DriverNeed> in_load;
    for (const resolve::Node& node : load->nodes) {
      if (const auto found = by_file.find(node.library->name); found != by_file.end()) in_load.insert(*found);
    }
    const gpu::DriverNeed need = resolve::oldest_driver(in_load);
    if (!need.version.empty() && (!least || gpu::is_older_driver(need.version, least->version))) least = need;
  }
  if (!least || !gpu::is_older_driver(driver, least->version)) return;
  const std::string& name = context.distribution->name;
  report
      .error("",
             fmt::format("{} requires NVIDIA driver `{}` or later, but the driver is {}", name, least->version, driver),
             {"upgrade the NVIDIA driver",
              fmt::format("alternatively, install a build of {} for an older CUDA version", name)})
      .with_note(least->why)
      .about({least->version});
}

}  // namespace

void check_gpu_arch(const RuleContext& context, Report& report) {
  const gpu::Archs gpus = gpus_to_support(context);
  if (gpus.empty()) return;
  const std::vector<DeviceFile> files = files_to_check(context);
  if ((context.is_installed() || context.options.together) && files.empty())
    return;  // most of an environment is not for GPUs
  Strings present;
  for (const DeviceFile& file : files) {
    for (const auto& [arch, bytes] : file.code.bytes_by_arch(false)) add_once(present, arch.name());
    if (file.code.unrecognised)
      report
          .warning(file.name, "cannot check some of the GPU code: unknown fatbin layout",
                   "list the file's architectures with `cuobjdump --list-elf`")
          .of_kind("unknown-layout");
  }
  for (const gpu::Arch& gpu : gpus) check_gpu(files, gpu, present, report);
  for (const resolve::LibraryPtr& library : context.distribution->libraries)
    check_kernel_files(context, *library, gpus, report);
}

void check_driver_version(const RuleContext& context, Report& report) {
  const std::string& driver = context.options.driver;
  if (driver.empty() || driver == gpu::kNoDriver || is_variant_for_newer_driver(context)) return;
  const auto needs =
      resolve::driver_needs(context.files_in_use(), context.devices.get(), gpus_to_support(context), context.catalogue);
  if (context.is_installed() || context.options.together)
    return check_installed_driver_version(context, needs, driver, report);
  for (const auto& [file, need] : needs) {
    if (!gpu::is_older_driver(driver, need.version)) {
      if (need.unchecked.empty()) continue;
      report
          .warning(file, fmt::format("cannot determine which NVIDIA driver {} requires", need.unchecked),
                   "look up the toolkit's minimum driver in NVIDIA's CUDA release notes")
          .with_note("the code is newer than this version of wheelfix")
          .about({need.unchecked});
      continue;
    }
    report
        .error(file, fmt::format("requires NVIDIA driver `{}` or later, but `--driver` is {}", need.version, driver),
               {fmt::format("if your users have a newer driver, pass `--driver {}`", need.version),
                fmt::format("to support driver {}, rebuild with an older CUDA toolkit that the driver supports, with "
                            "SASS for each GPU and without zstd compression",
                            driver)})
        .with_note(need.why)
        .about({need.version})
        .cause = fmt::format("{}: {}", need.version, need.why);
  }
}

void check_driver_names(const RuleContext& context, Report& report) {
  for (const tree::FilePtr& member : context.distribution->files) {
    const tree::File& file = *member;
    Strings names = names_in(file);
    if (!names.empty() && (python::is_test(file.name()) || context.is_vendor_library(file.name()))) names.clear();
    const Strings needed = file.elf_info() ? file.elf_info()->linkage.needed : Strings{};
    extend(names, needed);
    for (const std::string& name : names) {
      if (!gpu::is_development_name(name) || !report.first(file.name(), name)) continue;
      const bool is_needed = contains(needed, name);
      const auto has_version = [&](const std::string& other) { return other.starts_with(name + "."); };
      if (!is_needed && std::ranges::any_of(names, has_version)) continue;
      Finding& finding =
          is_needed ? report.warning(file.name(), fmt::format("depends on the unversioned name `{}`", name),
                                     "run " + context.command(fmt::format("--replace-needed {0} {0}.1", name)))
                    : report.note(file.name(), fmt::format("appears to dlopen the unversioned name `{}`", name),
                                  fmt::format("open `{}.1` instead", name));
      finding.with_note(fmt::format("many systems and containers have only `{}.1`", name)).about({name});
    }
  }
}

void check_dlopen(const RuleContext& context, Report& report) {
  MissingPackages missing_packages(context.installation, context.catalogue, context.graph.platform().arch);
  for (const auto& [library, files] : resolve::find_dlopens(context.installation, context.catalogue)) {
    if (missing_packages.provider_of(library) != nullptr || matches_any(context.options.exclude, library)) continue;
    for (const std::string& file : files) {
      Finding& finding = report.note(
          file, fmt::format("appears to dlopen `{}`, which neither the wheel nor its requirements provide", library),
          {fmt::format("if the wheel needs the library, bundle it with `wheelfix bundle --include {}`", library),
           link_hint(library, context.catalogue)});
      finding.cause = "dlopen";
      finding.about({library}).library = library;
    }
  }
}

}  // namespace wheelfix::check
