#include "wheelfix/gpu/driver.hpp"

#include <set>

#include "gpu/containers.hpp"
#include "wheelfix/io/limits.hpp"
#include "wheelfix/io/toml.hpp"

namespace wheelfix::gpu {
namespace {

const toml::table& nvidia() {
  static const toml::table kFile = parse_embedded("gpus.toml");
  return toml_table(kFile, "nvidia");
}

struct Toolkit {
  std::string cuda;
  unsigned ptx;
  std::string driver;
  std::vector<unsigned> gpus;
  bool families;
};

const std::vector<Toolkit>& toolkits() {
  static const std::vector<Toolkit> kToolkits = [] {
    std::vector<Toolkit> rows;
    for (const toml::table* row : toml_tables(nvidia(), "toolkits")) {
      rows.push_back({toml_string(*row, "cuda"), toml_number(*row, "ptx"), toml_string(*row, "driver"),
                      toml_numbers(*row, "gpus"), toml_flag(*row, "families")});
    }
    return rows;
  }();
  return kToolkits;
}

/// Returns the toolkit that introduced this PTX version, or null if the version is older than every known toolkit.
const Toolkit* toolkit_for_ptx(unsigned version) {
  if (version < toolkits().front().ptx) return nullptr;
  const auto row = std::ranges::lower_bound(toolkits(), version, {}, &Toolkit::ptx);
  return row == toolkits().end() ? &toolkits().back() : &*row;
}

unsigned toolkit_of_cubin(ByteView cubin) {
  // Up to version 7 of NVIDIA's ABI, e_version holds the toolkit version: 128 for 12.8. Later ABIs store it in a note.
  if (cubin.size() < 24) return 0;
  constexpr std::uint64_t kLastOfOldAbi = 139;  // a larger value is not a toolkit version
  if (const std::uint64_t version = load(cubin, 20, 4); cubin[8] < 8)
    return version <= kLastOfOldAbi ? static_cast<unsigned>(version / 10) : 0;
  constexpr std::string_view kNote = "Cuda compilation tools, release ";
  const std::size_t at = as_text(cubin).find(kNote);
  return at == std::string_view::npos
             ? 0
             : static_cast<unsigned>(parse_number(as_text(cubin).substr(at + kNote.size(), 2)).value_or(0));
}

DriverNeed driver_for_gpu(const DeviceCode& code, const Arch& gpu) {
  unsigned ptx = 0;
  bool by_family = false;
  for (const Container& container : code.containers) {
    bool has_cubin = false;
    bool has_non_family_cubin = false;
    std::optional<unsigned> oldest_ptx;
    for (const DeviceImage& image : container.images) {
      if (!image.arch.supports(gpu)) continue;
      if (image.arch.code == Code::ptx) oldest_ptx = std::min(image.version, oldest_ptx.value_or(image.version));
      has_cubin = has_cubin || image.arch.code == Code::cubin;
      has_non_family_cubin = has_non_family_cubin || (image.arch.code == Code::cubin && image.arch.suffix != "f");
    }
    if (!has_cubin) ptx = std::max(ptx, oldest_ptx.value_or(0));
    by_family = by_family || (has_cubin && !has_non_family_cubin);
  }
  DriverNeed need;
  for (const Toolkit& row : toolkits()) {
    if (contains(row.gpus, gpu.number) || (row.families && by_family))
      need.raise_to({row.driver, fmt::format("the code for {} requires CUDA {}", gpu.name(), row.cuda)});
  }
  if (const Toolkit* row = toolkit_for_ptx(ptx))
    need.raise_to({row->driver, fmt::format("{} is supported only through PTX {}.{}", gpu.name(), ptx / 10, ptx % 10)});
  if (ptx > toolkits().back().ptx) need.unchecked = fmt::format("PTX {}.{}", ptx / 10, ptx % 10);
  if (gpu.is_unknown()) need.unchecked = gpu.name();
  return need;
}

}  // namespace

void DriverNeed::raise_to(const DriverNeed& other) {
  if (unchecked.empty()) unchecked = other.unchecked;
  if (other.version.empty()) return;
  const bool is_more_precise = other.version.size() > version.size() && !is_older_driver(other.version, version);
  if (!is_more_precise && !is_older_driver(version, other.version)) return;
  version = other.version;
  why = other.why;
}

std::vector<unsigned> known_gpus() {
  std::vector<unsigned> gpus;
  for (const Toolkit& row : toolkits()) extend(gpus, row.gpus);
  return gpus;
}

bool is_development_name(const std::string& library) {
  static const Strings kNames = toml_strings(nvidia(), "development-names");
  return contains(kNames, library);
}

bool is_driver_version(const std::string& text) {
  const Strings parts = split(text, ".");
  // A number below 100 would be a CUDA version.
  return !parts.empty() &&
         std::ranges::all_of(parts, [](const auto& part) { return parse_number(part).has_value(); }) &&
         parse_number(parts[0]) >= 100;
}

bool is_older_driver(const std::string& version, const std::string& other) {
  const Strings ours = split(version, ".");
  const Strings theirs = split(other, ".");
  for (std::size_t i = 0; i < std::min(ours.size(), theirs.size()); ++i) {
    if (parse_number(ours[i]) != parse_number(theirs[i])) return parse_number(ours[i]) < parse_number(theirs[i]);
  }
  return false;
}

DriverNeed driver_for_runtime(unsigned cuda_major) {
  DriverNeed need{toml_string(toml_table(nvidia(), "runtime-drivers"), std::to_string(cuda_major)),
                  fmt::format("the file was built with CUDA {}", cuda_major)};
  if (cuda_major > parse_number(split(toolkits().back().cuda, ".").front())) {
    need.version = toolkits().back().driver;
    need.unchecked = fmt::format("CUDA {}", cuda_major);
  }
  return need;
}

std::string driver_for_cuda(const std::string& cuda) {
  const auto row = std::ranges::find(toolkits(), cuda, &Toolkit::cuda);
  return row == toolkits().end() ? "" : row->driver;
}

std::string cuda_for_driver(const std::string& driver) {
  if (driver.empty()) return "";
  const auto row = std::ranges::find_if(
      toolkits(), [&](const Toolkit& toolkit) { return !is_older_driver(toolkit.driver, driver); });
  return (row == toolkits().end() ? toolkits().back() : *row).cuda;
}

DriverNeed driver_for_zstd() { return {toml_string(nvidia(), "zstd-driver"), "the GPU code is compressed with zstd"}; }

unsigned toolkit_of(const Content& content, const DeviceCode& code) {
  // Static libraries from older toolkits may be linked in, so use the newest version among all PTX and the first and
  // last cubins.
  unsigned major = 0;
  std::vector<const DeviceImage*> cubins;
  for (const Container& container : code.containers) {
    for (const DeviceImage& image : container.images) {
      if (image.arch.code == Code::ptx && image.version >= toolkits().front().ptx)
        major = std::max(major, (image.version / 10) + 4);
      if (image.arch.code != Code::cubin || image.codec == Codec::other || image.range.size > kMiB) continue;
      if (cubins.size() == 2) cubins.pop_back();
      cubins.push_back(&image);
    }
  }
  Budget budget(content);
  for (const DeviceImage* image : cubins) {
    try {
      const Bytes packed = content.open()->read(image->range);
      budget.count_unpacked(unpacked_size(packed));
      major = std::max(major, toolkit_of_cubin(unpack_image(packed)));
    } catch (const Error&) {
      continue;  // ignore an image that cannot be read
    }
  }
  return major;
}

DriverNeed driver_for_code(const DeviceCode& code, const Archs& gpus) {
  DriverNeed need;
  std::set<unsigned> targets;
  for (const Container& container : code.containers) {
    if (container.concatenated) need.unchecked = "concatenated device code";
    if (container.has_unknown_kind) need.unchecked = "device code of an unknown kind";
    for (const DeviceImage& image : container.images) {
      if (container.hip || image.arch.code == Code::lto || (container.relocatable && image.arch.code != Code::ptx))
        continue;
      targets.insert(image.arch.number);
      if (image.codec == Codec::zstd && need.version.empty()) need.raise_to(driver_for_zstd());
    }
  }
  for (const Arch& gpu : gpus) {
    if (gpu.code != Code::amd && code.supports(gpu)) need.raise_to(driver_for_gpu(code, {Code::cubin, gpu.number}));
  }
  if (!gpus.empty() || targets.empty()) return need;
  std::optional<DriverNeed> oldest;
  for (const unsigned target : targets) {
    const DriverNeed here = driver_for_gpu(code, {Code::cubin, target});
    if (!oldest || here.version.empty() || is_older_driver(here.version, oldest->version)) oldest = here;
  }
  need.raise_to(oldest.value_or(DriverNeed{}));
  return need;
}

}  // namespace wheelfix::gpu
