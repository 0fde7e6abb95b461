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
  return with_loose_files_joined(files);
}

std::string what_serves(GpuSupport support) {
  if (support == GpuSupport::helper_ptx_only) return "not the main file, but only a helper's PTX serves";
  return support == GpuSupport::leftovers_only ? "only a stray container of device code serves"
                                               : "no device code serves";
}

void check_gpu(const std::vector<DeviceFile>& files, const gpu::Arch& gpu, const Strings& present, Report& report) {
  const std::string name = gpu.full_name();
  const std::string hint = fmt::format("add {} to the build's architectures", name);
  if (const GpuSupport support = gpu_support_of(files, gpu);
      support != GpuSupport::served && support != GpuSupport::unjudged) {
    report
        .error("",
               fmt::format("{} `{}`; the project's files have {}", what_serves(support), name,
                           present.empty() ? "none" : join(present, ", ")),
               hint)
        .about({name});
    return;
  }
  for (const DeviceFile& file : files) {
    const Coverage coverage(file.code, gpu);
    const std::string of = "of its " + pluralize(coverage.containers, "container");
    if (coverage.lacking != 0) {
      report
          .warning(file.name, fmt::format("{} {} have no code for `{}`", coverage.lacking, of, name),
                   hint + ", unless those kernels are for other GPUs only")
          .about({name})
          .cause = name;
    }
    if (coverage.unjudged != 0) {
      report
          .warning(file.name,
                   fmt::format("{} {} are of a kind that is newer than wheelfix, and were not judged for `{}`",
                               coverage.unjudged, of, name),
                   "compare with the vendor's tools, such as `cuobjdump`")
          .about({name})
          .cause = "not judged";
    }
    if (coverage.toolkit_dependent != 0) {
      report
          .warning(file.name,
                   fmt::format("{} {} have only desktop code, which `{}` runs only with some toolkits",
                               coverage.toolkit_dependent, of, name),
                   hint)
          .about({name})
          .cause = name + " perhaps";
    }
    if (coverage.ptx_only != 0 && gpu.code == gpu::Code::cubin) {
      report
          .note(file.name,
                fmt::format(
                    "for {} {}, only PTX serves `{}`, which takes time to compile and a driver as new as the toolkit",
                    coverage.ptx_only, of, name),
                hint)
          .about({name})
          .cause = name;
    }
  }
}

/// rocBLAS and its like read their kernels from files, of which each GPU has its own.
void check_kernel_files(const RuleContext& context, const resolve::Library& library, Report& report) {
  const gpu::VendorLibrary* vendor = context.catalogue.vendor(library.name);
  if (vendor == nullptr || vendor->needs_data_if.empty()) return;
  Strings kernels;
  for (const std::string& data : vendor->data) {
    const std::string top = join_path(directory_of(library.name), data) + "/";
    for (const tree::FilePtr& file : context.distribution->files) {
      if (!file->name().starts_with(top)) continue;
      // Those that are for every GPU are of no use alone.
      if (std::string path = file->name().substr(top.size()); !gpu::data_serves(path, {})) kernels.push_back(path);
    }
  }
  if (kernels.empty()) return;  // another wheel or the machine has them
  for (const gpu::Arch& gpu : context.options.gpus) {
    if (gpu.code != gpu::Code::amd || !gpu::served_by_data(kernels, {gpu}).empty()) continue;
    report
        .warning(library.name,
                 fmt::format("{} has no kernel files for `{}`, so calls to it fail there", vendor->product, gpu.name()),
                 fmt::format("bundle a {} that was built for {}", vendor->product, gpu.name()))
        .about({gpu.name()});
  }
}

/// The libraries that a file may open by name.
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

/// Of an installed distribution's variants for several CUDA versions, the one that asks least counts.
void check_installed_driver_version(const RuleContext& context, const std::map<std::string, gpu::DriverNeed>& by_file,
                                    const std::string& driver, Report& report) {
  std::optional<gpu::DriverNeed> least;
  for (const resolve::Load* load : context.loads) {
    if (load->lacks_library()) continue;
    std::map<std::string, gpu::DriverNeed> in_load;
    for (const resolve::Node& node : load->nodes) {
      if (const auto found = by_file.find(node.library->name); found != by_file.end()) in_load.insert(*found);
    }
    const gpu::DriverNeed need = resolve::oldest_driver(in_load);
    if (!need.version.empty() && (!least || gpu::is_older_driver(need.version, least->version))) least = need;
  }
  if (!least || !gpu::is_older_driver(driver, least->version)) return;
  report
      .error("", fmt::format("it needs driver `{}` or later, and this is {} ({})", least->version, driver, least->why),
             fmt::format("upgrade the NVIDIA driver, or install a build of {} for an older CUDA",
                         context.distribution->name))
      .about({least->version});
}

}  // namespace

void check_gpu_arch(const RuleContext& context, Report& report) {
  if (context.options.gpus.empty()) return;
  const std::vector<DeviceFile> files = files_to_check(context);
  if ((context.is_installed() || context.options.together) && files.empty())
    return;  // most of an environment is not for GPUs
  Strings present;
  for (const DeviceFile& file : files) {
    for (const auto& [arch, bytes] : file.code.bytes_by_arch(false)) add_once(present, arch.name());
    if (file.code.unrecognised)
      report
          .warning(file.name, "some of its device code has an unknown layout, and was not judged",
                   "compare with `cuobjdump --list-elf`")
          .of_kind("unknown-layout");
  }
  for (const gpu::Arch& gpu : context.options.gpus) check_gpu(files, gpu, present, report);
  for (const resolve::LibraryPtr& library : context.distribution->libraries)
    check_kernel_files(context, *library, report);
}

void check_driver_version(const RuleContext& context, Report& report) {
  const std::string& driver = context.options.driver;
  if (driver.empty()) return;
  const auto needs =
      resolve::driver_needs(context.files_in_use(), context.devices.get(), context.options.gpus, context.catalogue);
  if (context.is_installed() || context.options.together)
    return check_installed_driver_version(context, needs, driver, report);
  for (const auto& [file, need] : needs) {
    if (!gpu::is_older_driver(driver, need.version)) {
      if (need.unjudged.empty()) continue;
      report
          .warning(file,
                   fmt::format("it has {}, which is newer than wheelfix, so its driver was not judged", need.unjudged),
                   "NVIDIA's release notes give the driver of the toolkit that built it")
          .about({need.unjudged});
      continue;
    }
    report
        .error(
            file, fmt::format("it needs driver `{}` or later, since {}", need.version, need.why),
            fmt::format(
                "to run on driver {}, build it with an older toolkit and machine code for each GPU, and without zstd",
                driver))
        .about({need.version});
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
      report
          .add(is_needed ? Severity::warning : Severity::note, file.name(),
               fmt::format("it {} `{}`, a name that many machines and containers with a driver lack",
                           is_needed ? "needs" : "seems to open", name),
               fmt::format("ask for `{}.1`", name))
          .about({name});
    }
  }
}

void check_dlopen(const RuleContext& context, Report& report) {
  MissingPackages missing_packages(context.installation, context.catalogue, context.graph.platform().arch);
  for (const auto& [library, files] : resolve::find_dlopens(context.installation, context.catalogue)) {
    if (missing_packages.provider_of(library) != nullptr || matches_any(context.options.exclude, library)) continue;
    for (const std::string& file : files) {
      Finding& finding = report.note(
          file, fmt::format("it seems to dlopen `{}`, which nothing installs", library),
          "if the wheel cannot work without it, `bundle --include LIB` brings it, or with `--link` requires its wheel");
      finding.cause = "dlopen";
      finding.about({library}).library = library;
    }
  }
}

}  // namespace wheelfix::check
