#include "plan/slimming.hpp"

#include "wheelfix/elf/payload.hpp"
#include "wheelfix/elf/read_back.hpp"
#include "wheelfix/elf/strip.hpp"
#include "wheelfix/gpu/rewriting.hpp"
#include "wheelfix/io/limits.hpp"
#include "wheelfix/resolve/devices.hpp"

namespace wheelfix::plan {
namespace {

bool has_code_to_recompress(const gpu::DeviceCode& code) {
  return std::ranges::any_of(code.containers, [](const gpu::Container& container) {
    return std::ranges::any_of(container.images,
                               [&](const auto& image) { return gpu::can_recompress(container, image); });
  });
}

bool predates_zstd(const std::string& driver) {
  return driver.empty() || gpu::is_older_driver(driver, gpu::driver_for_zstd().version);
}

/// Returns the oldest driver that runs the file on any GPU that it will still support, or "" if that is unknown.
std::string oldest_driver_of(const tree::FilePtr& file, const resolve::DeviceFile& device, const Edits& step,
                             const Context& context) {
  const auto oldest_for = [&](const gpu::Archs& gpus) {
    return resolve::driver_needs({file}, {device}, gpus, context.catalogue)[file->name()].version;
  };
  const auto supports_old_gpu = [&](const gpu::Arch& gpu) {
    return device.code.supports(gpu) && predates_zstd(oldest_for({gpu}));
  };
  const gpu::Archs& kept = step.keep_arch.gpus;
  const bool is_pruned = std::ranges::any_of(kept, [&](const gpu::Arch& gpu) { return device.code.supports(gpu); });
  return oldest_for(is_pruned && std::ranges::none_of(kept, supports_old_gpu) ? kept : gpu::Archs{});
}

}  // namespace

Findings require_driver_for_zstd(const std::vector<tree::FilePtr>& files, const Edits& step, const Context& context) {
  if (!step.recompress || step.driver == gpu::kNoDriver || !predates_zstd(step.driver)) return {};
  constexpr const char* kUnknown = "unknown";
  std::map<std::string, Strings> by_driver;
  for (const resolve::DeviceFile& device :
       resolve::read_device_files(files, context.workers, gpu::Search::usual_sections)) {
    if (!has_code_to_recompress(device.code)) continue;
    const std::string driver =
        oldest_driver_of(*std::ranges::find(files, device.name, &tree::File::name), device, step, context);
    if (predates_zstd(driver)) by_driver[driver.empty() ? kUnknown : driver].push_back(device.name);
  }
  const std::string needed = gpu::driver_for_zstd().version;
  constexpr const char* kReason = "older drivers cannot read zstd-compressed GPU code";
  Findings findings;
  for (const auto& [driver, names] : by_driver) {
    const std::string list = format_list(names, 3);
    const std::string message =
        driver == kUnknown
            ? fmt::format("`--recompress` raises the minimum NVIDIA driver to {} for {}", needed, list)
            : fmt::format("`--recompress` raises the minimum NVIDIA driver from {} to {} for {}", driver, needed, list);
    findings.push_back(warning(Rule::driver_version, message).with_note(kReason).about(names));
  }
  if (findings.empty() || step.force) return findings;
  for (Finding& finding : findings) finding.severity = Severity::error;
  throw refusal_error("{}", findings.front().message)
      .with_note(kReason)
      .with_hint(fmt::format("if no user has an older driver, pass `--driver {}`", needed))
      .with_findings(findings);
}

namespace {

/// The state of the work on one file.
struct SlimmingJob {
  PlannedFile planned;
  Findings findings{};
  tree::FilePtr debug_file{};
  gpu::Archs supported{};
  bool has_integrity_check = false;
  bool has_unprunable_code = false;
  bool has_referenced_code = false;
  std::set<gpu::Arch> archs_before{};
  std::set<gpu::Arch> archs_after{};
  std::optional<gpu::Rewritten> rewritten{};  ///< set while its device code is being edited

  [[nodiscard]] const std::string& name() const { return planned.file->name(); }
};

elf::DebugLink split_debug(SlimmingJob& job, const std::string& directory) {
  const elf::DebugFile debug = elf::make_debug_file(job.planned.file->content());
  std::string path = debug.path_by_build_id;
  if (path.empty()) {
    path = fmt::format("{}.{:08x}.debug", base_name(job.name()), debug.crc);
    job.findings.push_back(
        {Rule::debug_info, Severity::warning, job.name(),
         fmt::format("no build ID, so a debugger will find `{}` only in the same directory as the binary", path),
         "link with `-Wl,--build-id`"});
  }
  // The debug file reveals as much as the original, so it is readable only by those who can read that.
  const std::uint32_t permissions =
      (job.planned.file->listing().mode & mode_for_copy(job.planned.file->content()) & 0044U) | 0600U;
  job.debug_file = tree::make_file({directory + "/" + path, S_IFREG | permissions}, {debug.content});
  return {base_name(path), debug.crc};
}

void strip(SlimmingJob& job, const Edits& step) {
  const tree::FilePtr file = job.planned.file;
  if (elf::strippable_ranges(file->content(), *file->elf_info()).empty()) return;
  std::optional<elf::DebugLink> link;
  if (!step.split_debug.empty()) link = split_debug(job, step.split_debug);
  job.planned.file = with_edit(file, elf::strip(file->content(), file->elf_info(), link), job.findings);
  job.planned.transforms.push_back(Transform::strip);
}

void prune(SlimmingJob& job, const Edits& step) {
  const Content& content = job.planned.file->content();
  const gpu::DeviceCode code = gpu::read_device_code(content);
  if (code.containers.empty() && !code.unrecognised) return;
  const gpu::Archs& gpus = step.keep_arch.gpus;
  std::ranges::copy_if(gpus, std::back_inserter(job.supported), [&](const auto& gpu) { return code.supports(gpu); });
  job.archs_before = job.archs_after = code.archs();
  job.has_unprunable_code = code.unrecognised || !std::ranges::all_of(code.containers, &gpu::Container::prunable);
  if (job.supported.empty() && !step.recompress) return;
  gpu::Rewritten file = gpu::start_rewriting(content, code);
  if (!job.supported.empty()) {
    file = gpu::prune(file, step.keep_arch);
    gpu::DeviceCode all = file.code;
    std::ranges::copy_if(code.containers, std::back_inserter(all.containers), &gpu::Container::among_data);
    job.archs_after = all.archs();
  }
  if (!file.content.is(content)) job.planned.transforms.push_back(Transform::prune);
  job.has_unprunable_code =
      job.has_unprunable_code || std::ranges::any_of(file.code.containers, [](const auto& container) {
        const auto is_unknown = [](const gpu::DeviceImage& image) { return image.arch.is_unknown(); };
        return (!container.prunable && !container.named) || std::ranges::any_of(container.images, is_unknown);
      });
  job.has_referenced_code = std::ranges::any_of(file.code.containers, &gpu::Container::named);
  job.rewritten = std::move(file);
}

void recompress(SlimmingJob& job, gpu::Rewritten& file, const Edits& step, const Context& context) {
  const gpu::Rewritten before = file;
  gpu::FrameCache cache = context.frames;
  cache.mode = mode_for_copy(job.planned.file->content());
  file =
      gpu::recompress(before, step.zstd_level.value_or(gpu::kDefaultZstdLevel), cache, context.workers, job.findings);
  if (file.content.is(before.content)) return;
  job.planned.transforms.push_back(Transform::recompress);
}

void compact(SlimmingJob& job, const gpu::Rewritten& rewritten) {
  const tree::FilePtr file = job.planned.file;
  Findings findings;
  const gpu::Rewritten compacted = gpu::compact(rewritten, findings);
  add_for_file(job.findings, job.name(), findings);
  if (compacted.content.is(file->content())) return;
  // The file was pruned earlier, but still contained the zeroed space.
  if (rewritten.content.is(file->content())) job.planned.transforms.push_back(Transform::prune);

  gpu::require_reads_back(compacted);
  const elf::ElfInfoPtr elf_info =
      elf::read_back(compacted.content, file->elf_info()->linkage, file->content(), *file->elf_info());
  job.planned.file = with_edit(file, {compacted.content, elf_info}, job.findings);
}

void empty_resources(SlimmingJob& job, const Edits& step) {
  const tree::FilePtr file = job.planned.file;
  Findings findings;
  const Content emptied = gpu::empty_resources(file->content(), step.keep_arch, findings);
  add_for_file(job.findings, job.name(), findings);
  if (emptied.is(file->content())) return;
  const elf::ElfInfoPtr elf_info =
      elf::read_back(emptied, file->elf_info()->linkage, file->content(), *file->elf_info());
  job.planned.file = with_edit(file, {emptied, elf_info}, job.findings);
  add_once(job.planned.transforms, Transform::prune);
  const gpu::DeviceCode left = gpu::read_device_code(emptied);
  job.archs_after = left.archs();
  job.has_unprunable_code = left.unrecognised || !std::ranges::all_of(left.containers, &gpu::Container::prunable);
}

Findings report_skipped(const std::vector<SlimmingJob>& jobs, const gpu::Archs& gpus) {
  Strings unsupported;
  Strings unprunable;
  Strings referenced;
  Strings verified;
  for (const SlimmingJob& job : jobs) {
    if (job.has_integrity_check) verified.push_back(job.name());
    if (!gpus.empty() && job.supported.empty() && !job.archs_before.empty()) unsupported.push_back(job.name());
    if (job.has_unprunable_code) unprunable.push_back(job.name());
    if (job.has_referenced_code) referenced.push_back(job.name());
  }
  Findings findings;
  if (!verified.empty()) {
    findings.push_back(
        warning(Rule::elf,
                fmt::format("skipped files that have a checksum file, or appended data such as a signature: {}",
                            format_list(verified, 3)),
                "to change such a file anyway, pass its own path to `wheelfix edit`")
            .with_note("a program that verifies these files would reject them if they changed")
            .about(verified));
  }
  if (!unsupported.empty()) {
    findings.push_back(warning(
        Rule::device_code,
        fmt::format("these files have no GPU code for {}, and were left unchanged: {}",
                    format_list(gpu::names_of(gpus)), format_list(unsupported, 3)),
        {"if a file is needed on these GPUs, rebuild it for them", "otherwise, remove it with `--remove-file`"}));
  }
  if (!unprunable.empty()) {
    findings.push_back(warning(Rule::device_code, fmt::format("cannot prune or recompress some of the GPU code in {}",
                                                              format_list(unprunable, 3)))
                           .with_note("that code has an unsupported layout, and was left unchanged"));
  }
  if (!referenced.empty()) {
    findings.push_back(
        note(Rule::device_code, fmt::format("left some of the GPU code in {} unchanged", format_list(referenced, 3)))
            .with_note(
                "CPU code may refer to that code directly, or wheelfix cannot analyse this architecture's CPU code"));
  }
  return findings;
}

EditedFiles gather(const std::vector<SlimmingJob>& jobs, const Edits& step) {
  EditedFiles edited;
  for (const SlimmingJob& job : jobs) {
    edited.files.push_back(job.planned);
    extend(edited.findings, job.findings);
    if (job.debug_file) edited.slimming_outputs.debug_files.push_back(job.debug_file);
    for (const gpu::Arch& gpu : job.supported) add_once(edited.matched.supported, gpu);
    edited.matched.archs.insert(job.archs_before.begin(), job.archs_before.end());
  }
  edited.slimming_outputs.archs = edited.matched.archs;
  for (const SlimmingJob& job : jobs) {
    for (const gpu::Arch& arch : job.archs_after) edited.slimming_outputs.archs.erase(arch);
  }
  extend(edited.findings, report_skipped(jobs, step.keep_arch.gpus));

  return edited;
}

/// Returns true if something may verify the file's bytes before loading it, as DuckDB does with its extensions.
bool has_integrity_check(const tree::File& file, const tree::Tree& tree) {
  if (tree.kind() == tree::Kind::file) return false;  // the user named the file directly
  const auto reader = file.content().open();
  return !find_checksum_file(file.name(), tree).empty() ||
         elf::find_payload(*reader, elf::read_image(*reader)).size != 0;
}

}  // namespace

std::string find_checksum_file(const std::string& name, const tree::Tree& tree) {
  const std::string file_name = base_name(name);
  const std::string directory = name.substr(0, name.size() - file_name.size());
  // Kernels and FIPS libraries use a dot file for the checksum, and NSS omits the `.so`.
  const Strings stems{name, directory + "." + file_name, directory + LibraryName(name).stem};
  for (const std::string& stem : stems) {
    for (const char* suffix : {".sha256", ".sha256sum", ".sha512", ".sha512sum", ".sha1", ".md5", ".md5sum",
                               ".checksum", ".hmac", ".chk", ".sig", ".sign", ".signature", ".asc", ".minisig"}) {
      if (tree.find(stem + suffix)) return stem + suffix;
    }
  }
  for (const char* list : {"SHA256SUMS", "SHA512SUMS", "MD5SUMS", "CHECKSUMS", "checksums.txt", "sha256sums.txt"}) {
    const tree::FilePtr file = tree.find(directory + list);
    if (file && file->size() <= kMiB && mentions(file->content(), file_name)) return file->name();
  }
  return "";
}

EditedFiles slim_files(const std::vector<tree::FilePtr>& files, const tree::Tree& tree, const Edits& step,
                       const Context& context) {
  std::vector<SlimmingJob> jobs;
  std::vector<SlimmingJob*> largest_first;
  jobs.reserve(files.size());
  for (const tree::FilePtr& file : files) largest_first.push_back(&jobs.emplace_back(SlimmingJob{{file}}));
  std::ranges::stable_sort(largest_first, std::greater{},
                           [](const SlimmingJob* slimming) { return slimming->planned.file->size(); });
  const auto for_each_job = [&](const std::function<void(SlimmingJob&)>& task) {
    context.workers.for_each(jobs.size(), [&](std::size_t i) {
      SlimmingJob& job = *largest_first[i];
      with_context(std::string(job.name()), [&] { task(job); });
    });
  };

  // A debug file copies the headers of its original, so it must be split off after all other changes.
  const bool strips_last = !step.split_debug.empty();
  for_each_job([&](SlimmingJob& job) {
    job.has_integrity_check = step.slims() && has_integrity_check(*job.planned.file, tree);
    if (job.has_integrity_check) return;
    if (step.strips() && !strips_last) strip(job, step);
    if (step.changes_device_code()) prune(job, step);
  });
  // Recompress one file at a time, since each keeps all workers busy.
  for (SlimmingJob& job : jobs) {
    if (!step.recompress || !job.rewritten) continue;
    gpu::Rewritten& file = *job.rewritten;
    with_context(job.name(), [&] { recompress(job, file, step, context); });
  }
  for_each_job([&](SlimmingJob& job) {
    if (const auto rewritten = std::exchange(job.rewritten, std::nullopt)) compact(job, *rewritten);
    if (!job.supported.empty()) empty_resources(job, step);
    if (strips_last && !job.has_integrity_check) strip(job, step);
  });
  return gather(jobs, step);
}

}  // namespace wheelfix::plan
