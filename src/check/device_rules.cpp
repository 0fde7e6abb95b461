#include "wheelfix/check/rules.hpp"
#include "wheelfix/check/unseen.hpp"
#include "wheelfix/resolve/dlopens.hpp"

namespace wheelfix::check {
namespace {

using resolve::DeviceFile;

/// How much of a file's device code runs on one GPU. A container weighs as much as its largest image.
struct Coverage {
  std::size_t containers = 0;
  std::size_t lacking = 0;
  std::size_t by_ptx = 0;
  std::size_t perhaps = 0;  ///< of those that are lacking
  std::uint64_t weight = 0;
  std::uint64_t served_weight = 0;

  Coverage(const gpu::DeviceCode& code, const gpu::Arch& gpu) {
    // With `-rdc`, the linked container has no PTX, and the driver falls back on that of the relocatable ones.
    const bool relinkable =
        std::ranges::any_of(code.containers, [&](const auto& it) { return it.relocatable && it.serves(gpu); });
    for (const gpu::Container& container : code.containers) {
      if (container.relocatable) continue;
      std::uint64_t largest = 0;
      bool machine_code = false;
      bool uncertain = false;
      for (const gpu::DeviceImage& image : container.images) {
        largest = std::max(largest, image.range.size);
        machine_code = machine_code || (image.arch.code != gpu::Code::ptx && image.arch.serves(gpu));
        uncertain = uncertain || image.arch.may_serve(gpu);
      }
      const bool served = container.serves(gpu) || relinkable;
      ++containers;
      weight += largest;
      if (served || uncertain) served_weight += largest;
      if (served && !machine_code) ++by_ptx;
      if (!served) ++(uncertain ? perhaps : lacking);
    }
  }

  /// Pruning and static libraries leave a few small containers for GPUs that the file as a whole is not built for.
  [[nodiscard]] bool is_more_than_strays() const { return served_weight != 0 && served_weight * 10 >= weight; }
};

/// The project's own files. Loose files in one directory are mostly one for each architecture, and count as one.
std::vector<DeviceFile> files_to_judge(const Subject& subject) {
  std::vector<DeviceFile> files;
  std::map<std::string, std::size_t> loose;
  for (const DeviceFile& file : subject.devices.get()) {
    if (subject.is_vendors(file.name)) continue;
    if (!gpu::is_loose_device_file(file.name) || file.code.containers.empty()) {
      files.push_back(file);
      continue;
    }
    const auto [first, fresh] = loose.emplace(directory_of(file.name), files.size());
    if (fresh) files.push_back({file.name, {{gpu::Container{}}}});
    for (const gpu::Container& it : file.code.containers)
      extend(files[first->second].code.containers.front().images, it.images);
  }
  return files;
}

void check_gpu(const std::vector<DeviceFile>& files, const gpu::Arch& gpu, const Strings& present, Report& report) {
  const std::string name = gpu.full_name();
  const std::string hint = fmt::format("add {} to the build's architectures", name);
  std::vector<Coverage> coverage;
  for (const DeviceFile& file : files) coverage.emplace_back(file.code, gpu);
  if (std::ranges::none_of(coverage, &Coverage::is_more_than_strays)) {
    const bool strays = std::ranges::any_of(coverage, [](const Coverage& it) { return it.served_weight != 0; });
    report
        .error("",
               fmt::format("{} `{}`; the project's files have {}",
                           strays ? "only a stray container of device code serves" : "no device code serves", name,
                           present.empty() ? "none" : join(present, ", ")),
               hint)
        .about({name});
    return;
  }
  for (std::size_t i = 0; i < files.size(); ++i) {
    const Coverage& it = coverage[i];
    const std::string of = "of its " + counted(it.containers, "container");
    if (it.lacking != 0) {
      report
          .warning(files[i].name, fmt::format("{} {} have no code for `{}`", it.lacking, of, name),
                   hint + ", unless those kernels are for other GPUs only")
          .about({name})
          .cause = name;
    }
    if (it.perhaps != 0) {
      report
          .warning(files[i].name,
                   fmt::format("{} {} have only desktop code, which `{}` runs only with some toolkits", it.perhaps, of,
                               name),
                   hint)
          .about({name})
          .cause = name + " perhaps";
    }
    if (it.by_ptx != 0 && gpu.code == gpu::Code::cubin) {
      report
          .note(files[i].name,
                fmt::format(
                    "for {} {}, only PTX serves `{}`, which takes time to compile and a driver as new as the toolkit",
                    it.by_ptx, of, name),
                hint)
          .about({name})
          .cause = name;
    }
  }
}

/// Of an installed distribution's variants for several CUDA versions, the one that asks least counts.
void check_installed_driver(const Subject& subject, const std::map<std::string, gpu::DriverNeed>& by_file,
                            const std::string& driver, Report& report) {
  std::optional<gpu::DriverNeed> least;
  for (const resolve::Load* load : subject.loads) {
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
                         subject.distribution->name))
      .about({least->version});
}

}  // namespace

void check_gpu_arch(const Subject& subject, Report& report) {
  if (subject.options.gpus.empty()) return;
  const std::vector<DeviceFile> files = files_to_judge(subject);
  if (subject.is_installed() && files.empty()) return;  // most of an environment is not for GPUs
  Strings present;
  for (const DeviceFile& file : files) {
    for (const auto& [arch, bytes] : file.code.bytes_by_arch(false)) add_once(present, arch.name());
    if (file.code.unrecognised)
      report.warning(file.name, "some of its device code has an unknown layout, and was not judged",
                     "compare with `cuobjdump --list-elf`");
  }
  for (const gpu::Arch& gpu : subject.options.gpus) check_gpu(files, gpu, present, report);
}

void check_driver_version(const Subject& subject, Report& report) {
  const std::string& driver = subject.options.driver;
  if (driver.empty()) return;
  const auto needs =
      resolve::driver_needs(subject.files_in_use(), subject.devices.get(), subject.options.gpus, subject.catalogue);
  if (subject.is_installed()) return check_installed_driver(subject, needs, driver, report);
  for (const auto& [file, need] : needs) {
    if (!gpu::is_older_driver(driver, need.version)) continue;
    report
        .error(
            file, fmt::format("it needs driver `{}` or later, since {}", need.version, need.why),
            fmt::format(
                "to run on driver {}, build it with an older toolkit and machine code for each GPU, and without zstd",
                driver))
        .about({need.version});
  }
}

void check_dlopen(const Subject& subject, Report& report) {
  UnseenRequirements unseen(subject.installation, subject.catalogue, subject.graph.platform().arch);
  for (const auto& [library, files] : resolve::find_dlopens(subject.installation, subject.catalogue)) {
    if (unseen.supplier_of(library) != nullptr || matches_any(subject.options.exclude, library)) continue;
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
