// Architectures, fatbins and offload bundles and their pruning, and the catalogue.
#include "support/checks.hpp"
#include "support/sample_elf.hpp"
#include "wheelfix/gpu/catalogue.hpp"
#include "wheelfix/gpu/rewriting.hpp"

namespace wheelfix::test {
namespace {

using namespace gpu;

Arch arch(const std::string& name) { return parse_archs({name}).at(0); }

std::string image_header(std::uint64_t kind, std::uint64_t number, std::uint64_t size, std::uint64_t flags = 0) {
  return packed(2, {kind, 0x101}) + packed(4, {64}) + packed(8, {size}) + packed(4, {0, 0, 0, number}) +
         packed(8, {0, flags, 0, 0});
}

std::string fatbin_header(std::uint64_t size) { return packed(4, {0xBA55ED50, 0x100001}) + packed(8, {size}); }

/// Each image's code is its architecture's name.
std::string fatbin(const Strings& names) {
  std::string images;
  for (const std::string& name : names) {
    const Arch it = arch(name);
    images +=
        image_header(it.code == Code::ptx ? 1 : 2, it.number, name.size(), it.suffix == "a" ? 0x100000 : 0) + name;
  }
  return fatbin_header(images.size()) + images;
}

struct Bundled {
  std::string target;
  Range code;
};

/// A bundle of 512 bytes or more, in which what follows the listing is all `#`.
std::string hip_bundle(const std::vector<Bundled>& entries) {
  std::string bundle = "__CLANG_OFFLOAD_BUNDLE__" + packed(8, {entries.size()});
  std::uint64_t end = 512;
  for (const auto& [target, code] : entries) {
    const std::string id = target.starts_with("gfx") ? "hipv4-amdgcn-amd-amdhsa--" + target : target;
    bundle += packed(8, {code.offset, code.size, id.size()}) + id;
    end = std::max(end, code.end());
  }
  bundle.resize(std::max<std::uint64_t>(end, bundle.size()), '#');
  return bundle;
}

Content library_with(const std::string& data, const std::string& section = ".nv_fatbin") {
  return content_of(SampleElf{.extras = {{section, {data.begin(), data.end()}}}}.build());
}

/// One string for each container.
Strings listing(const Content& content) {
  Strings containers;
  for (const Container& container : read_device_code(content).containers) {
    Strings names;
    for (const DeviceImage& image : container.images) names.push_back(image.arch.name());
    containers.push_back(join(names, " "));
  }
  return containers;
}

Content pruned(const Content& content, const std::string& gpus) {
  const Rewritten file = prune(start_rewriting(content, read_device_code(content)), parse_arch_list({gpus}));
  require_reads_back(file);
  return file.content;
}

TEST_CASE("pruning that loses a GPU's code is caught") {
  const Content content = library_with(fatbin({"sm_80", "sm_90"}));
  DeviceCode misread = read_device_code(content);
  std::swap(misread.containers.at(0).images.at(0).arch, misread.containers.at(0).images.at(1).arch);
  CHECK_REFUSED(require_reads_back(prune({content, misread}, parse_arch_list({"sm_90"}))), "verification");
}

TEST_CASE("architectures are read in the spellings of nvcc, PyTorch, CMake and ROCm") {
  CHECK(names_of(parse_archs({"sm_80,SM_90a", "compute_100f"})) == Strings{"sm_80", "sm_90a", "compute_100f"});
  CHECK(names_of(parse_archs({"8.0;8.6+PTX 12.0 8.0"})) == Strings{"sm_80", "sm_86", "compute_86", "sm_120"});
  CHECK(names_of(parse_archs({"75-real;90-virtual"})) == Strings{"sm_75", "compute_90"});
  CHECK(names_of(parse_archs({"gfx90a:xnack-"})) == Strings{"gfx90a"});
  for (const char* bad : {"ampere", "sm_", "9", "8.66", "gfx", "sm_4294967386"}) {
    CHECK_REFUSED(parse_archs({bad}), bad);
  }
  CHECK_REFUSED(parse_archs({";"}), "empty");
}

TEST_CASE("code supports the GPUs that can run it") {
  const auto supported_by = [](const std::string& code) {
    Archs gpus = parse_archs({"75 80 86 90 100 103 120 compute_90 gfx90a gfx1100"});
    std::erase_if(gpus, [&](const Arch& gpu) { return !arch(code).supports(gpu); });
    return join(names_of(gpus), " ");
  };
  CHECK(supported_by("sm_80") == "sm_80 sm_86");
  CHECK(supported_by("sm_86") == "sm_86");
  CHECK(supported_by("sm_100a") == "sm_100");
  CHECK(supported_by("sm_100f") == "sm_100 sm_103");
  CHECK(supported_by("compute_90") == "sm_90 sm_100 sm_103 sm_120 compute_90");
  CHECK(supported_by("compute_100f") == "sm_100 sm_103");
  CHECK(supported_by("gfx90a") == "gfx90a");
  CHECK(supported_by("gfx11-generic") == "gfx1100");
  CHECK_FALSE(Arch{Code::lto, 80}.supports(arch("sm_80")));
}

TEST_CASE("a data file is for the GPUs in its path, or for all") {
  const Archs gpus = parse_archs({"gfx942,gfx1100"});
  CHECK(data_matches_gpus("library/TensileLibrary_gfx942.dat", gpus));
  CHECK(data_matches_gpus("db/gfx942130.db", gpus));
  CHECK(data_matches_gpus("library/fallback.dat", gpus));
  CHECK_FALSE(data_matches_gpus("library/Kernels-gfx90a-xnack+.hsaco", gpus));
  CHECK(names_of(gpus_with_data({"fallback.dat", "a_gfx1100.co"}, gpus)) == Strings{"gfx1100"});
}

TEST_CASE("fat binaries are listed across padding") {
  const Content content = library_with(fatbin({"sm_80", "sm_90a"}) + std::string(5000, '\0') + fatbin({"sm_80"}));
  CHECK(listing(content) == Strings{"sm_80 sm_90a", "sm_80"});
  const DeviceCode code = read_device_code(content);
  CHECK(code.bytes_by_arch(false).at(arch("sm_80")) == 2 * (64 + 5));
  CHECK(code.supports(arch("sm_89")));
  CHECK_FALSE(code.supports(arch("sm_100")));
  CHECK_FALSE(code.unrecognised);
  CHECK_FALSE(read_device_code(library_with(fatbin({"sm_80"}), "__nv_relfatbin")).supports(arch("sm_80")));
}

TEST_CASE("pruning keeps what the runtime would choose, and moves nothing else") {
  const std::string first = fatbin({"sm_75", "sm_80", "sm_90", "sm_90a", "compute_75", "compute_90"});
  const std::string second = fatbin({"sm_90a", "sm_90"});
  const Content content = library_with(first + second);
  CHECK(listing(pruned(content, "sm_90")) == Strings{"sm_90 sm_90a", "sm_90a sm_90"});
  CHECK(listing(pruned(content, "sm_120")) == Strings{"compute_90", ""});
  CHECK(listing(pruned(content, "7.5;9.0+PTX")).at(0) == "sm_75 sm_90 sm_90a compute_90");

  const auto filled = [](std::string text, std::size_t size) { return text.append(size - text.size(), '\0'); };
  const Content expected = library_with(filled(fatbin({"sm_80"}), first.size()) + filled(fatbin({}), second.size()));
  CHECK(text_of(pruned(content, "sm_86")) == text_of(expected));
  CHECK(pruned(expected, "sm_86").is_original());
}

TEST_CASE("pruning keeps PTX that later GPUs can use, and Tegra's code only for Tegra") {
  const auto kept = [](const Strings& images, const std::string& gpus) {
    return listing(pruned(library_with(fatbin(images)), gpus)).at(0);
  };
  CHECK(kept({"sm_80", "sm_86", "sm_87", "sm_90"}, "sm_89") == "sm_86");
  CHECK(kept({"sm_80", "sm_86", "sm_87", "sm_90"}, "sm_87") == "sm_87");
  CHECK(kept({"sm_80", "sm_86", "sm_90", "compute_80"}, "sm_87") == "sm_86 compute_80");
  CHECK(kept({"sm_80", "compute_80", "sm_90a", "compute_90a"}, "9.0+PTX") == "compute_80 sm_90a");
  CHECK(kept({"sm_80", "compute_80", "sm_90a", "compute_90a"}, "9.0a+PTX") == "compute_80 sm_90a compute_90a");
  CHECK(kept({"sm_80", "compute_80", "sm_90a", "compute_90a"}, "90-virtual") == "compute_80 compute_90a");
  CHECK(kept({"sm_80", "sm_90", "compute_100", "compute_120"}, "9.0+PTX") == "sm_90 compute_100");
  CHECK(kept({"sm_75", "sm_80", "sm_90", "compute_90"}, "80-real;90") == "sm_80 sm_90 compute_90");
  CHECK(kept({"sm_75", "sm_80", "sm_90", "compute_90"}, "80") == "sm_80");
  CHECK(kept({"sm_80", "sm_90", "compute_90"}, "9.0 sm_90 90-real") == "sm_90");
}

TEST_CASE("containers that are not understood, or are among other data, are left alone") {
  const std::string valid = fatbin({"sm_80", "sm_90"});
  const std::string images = valid.substr(16);
  CHECK(listing(library_with("data" + valid, ".rodata")) == Strings{"sm_80 sm_90"});
  CHECK(pruned(library_with("data" + valid, ".rodata"), "sm_90").is_original());
  CHECK(
      pruned(library_with(fatbin_header(images.size() + 64) + images + image_header(99, 0, 0)), "sm_90").is_original());
  for (const std::string& bad :
       {valid.substr(0, valid.size() - 1), fatbin_header(~std::uint64_t{7}) + images,
        fatbin_header(64) + image_header(2, 80, ~std::uint64_t{63}), fatbin_header(64) + std::string(64, '\0')}) {
    CHECK(read_device_code(library_with(bad)).unrecognised);
    CHECK(pruned(library_with(bad), "sm_90").is_original());
  }
}

TEST_CASE("the search for fatbins gives up before it takes quadratic time") {
  // Each header is inside an image of the one before, and all their chains of images run to one bad end.
  std::string nested;
  for (std::uint64_t left = 2100; left != 0; --left) nested += fatbin_header((80 * left) + 8) + image_header(9, 0, 16);
  CHECK_REFUSED(read_device_code(library_with(nested + std::string(24, 'x'), ".rodata")), "limit");
}

TEST_CASE("a HIP bundle's listing is compacted, and its images stay in place") {
  const Bundled host{"host-x86_64-unknown-linux", {512, 0}};
  const Bundled kept{"gfx942:xnack-", {520, 8}};
  const Content content = library_with(hip_bundle({host, {"gfx90a", {512, 8}}, kept}), ".hip_fatbin");
  CHECK(listing(content) == Strings{"gfx90a gfx942"});
  const std::string result = text_of(pruned(content, "gfx942"));
  const std::string bundle = result.substr(result.find("__CLANG"), 528);
  const std::string expected = hip_bundle({host, kept});
  CHECK(bundle.starts_with(expected.substr(0, expected.find('#'))));
  CHECK(bundle.substr(512) == std::string(8, '\0') + "########");
}

TEST_CASE("pruning never zeroes bytes that a kept HIP image shares") {
  const Content content = library_with(hip_bundle({{"gfx90a", {512, 8}}, {"gfx942", {512, 8}}}), ".hip_fatbin");
  const std::string result = text_of(pruned(content, "gfx942"));
  CHECK(result.substr(result.find("__CLANG") + 512, 8) == "########");
}

TEST_CASE("an absurdly long HIP target is not kept in memory") {
  CHECK(listing(library_with(hip_bundle({{"gfx" + repeated("9", 60'000), {0, 0}}}), ".hip_fatbin")).empty());
}

TEST_CASE("the catalogue classifies libraries, and a user's file wins") {
  Catalogue catalogue;
  CHECK(catalogue.is_driver("libcuda.so.1"));
  CHECK(catalogue.vendor("libcublas.so.12") != nullptr);
  CHECK(catalogue.vendor("libpng16.so.16") == nullptr);
  CHECK(catalogue.common_cuda_majors({"libcurand.so.10", "libcudart.so.12"}) == CudaMajors{12});
  CHECK(catalogue.common_cuda_majors({"libcudart.so.12", "libcublas.so.13"}) == CudaMajors{});
  CHECK_FALSE(catalogue.common_cuda_majors({"libc.so.6"}));
  catalogue.extend_with("host = ['libcublas.so*']", "mine.toml");
  CHECK(catalogue.is_host("libcublas.so.12"));
  CHECK(catalogue.vendor("libcublas.so.12") == nullptr);
  CHECK_REFUSED(catalogue.extend_with("version = 2", "mine.toml"), "version 1");
  CHECK_REFUSED(catalogue.extend_with("[[library]]\nproduct = 'a'", "mine.toml"), "`names`");
  CHECK(unhashed("libcuda-1a2b3c4d.so.1") == "libcuda.so.1");
  CHECK(unhashed("libnvrtc-builtins.so.12") == "libnvrtc-builtins.so.12");
}

}  // namespace
}  // namespace wheelfix::test
