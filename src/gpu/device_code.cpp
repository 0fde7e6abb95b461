#include "wheelfix/gpu/device_code.hpp"

#include <numeric>

#include "gpu/containers.hpp"
#include "wheelfix/elf/image.hpp"
#include "wheelfix/io/content.hpp"
#include "wheelfix/io/limits.hpp"

namespace wheelfix::gpu {
namespace {

/// Returns the offset of the next nonzero byte. Containers are separated by padding, and pruning leaves zeros after
/// them.
std::uint64_t skip_zeros(Reader& reader, std::uint64_t at, std::uint64_t end) {
  while (at < end) {
    const Bytes bytes = reader.read({at, std::min(end - at, 4 * kKiB)});
    const std::size_t zeros = std::min(as_text(bytes).find_first_not_of('\0'), bytes.size());
    at += zeros;
    if (zeros < bytes.size()) break;
  }
  return at;
}

class ContainerScanner {
 public:
  explicit ContainerScanner(const Content& content) : reader_(content), budget_(content) {}

  DeviceCode run(Search scope) {
    const elf::Image image = elf::read_image(reader_);
    if (image.sections.empty() && scope == Search::all_data) search({0, reader_.size()});
    std::vector<std::size_t> order(image.sections.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, {}, [&](std::size_t i) { return image.sections[i].offset; });
    std::uint64_t done = 0;
    for (const std::size_t i : order) {
      const elf::Section& section = image.sections[i];
      const std::string& name = image.section_names[i];
      if (section.range().size == 0 || section.offset < done) continue;
      if (contains(Strings{".nv_fatbin", "__nv_relfatbin", ".hip_fatbin"}, name)) {
        walk(section.range(), name);
      } else if (scope == Search::all_data && may_hold_containers(section, name)) {
        search(section.range());
      } else {
        continue;
      }
      done = section.range().end();
    }
    return std::move(code_);
  }

  DeviceCode run_on_fatbin() {
    walk({0, reader_.size()}, "");
    return std::move(code_);
  }

 private:
  static bool may_hold_containers(const elf::Section& section, const std::string& name) {
    return section.type == SHT_PROGBITS && (section.flags & SHF_EXECINSTR) == 0 &&
           !matches_any({".*debug*", ".eh_frame*", ".gcc_except_table", ".got*", ".data.rel.ro", ".nvFatBinSegment"},
                        name);
  }

  void add(Container container) {
    budget_.count_image();
    if (!container.images.empty() || !container.among_data) code_.containers.push_back(std::move(container));
  }

  void walk(Range section, const std::string& name) {
    const auto read = name == ".hip_fatbin" ? read_offload_bundle : read_fatbin;
    for (std::uint64_t at = section.offset; (at = skip_zeros(reader_, at, section.end())) < section.end();) {
      std::optional<Container> container = read(reader_, {at, section.end() - at}, budget_);
      if (!container) {
        code_.unrecognised = true;
        return;
      }
      container->relocatable = name == "__nv_relfatbin";
      at = container->range.end();
      add(std::move(*container));
    }
  }

  /// Scans a range for fatbins. cuFFT keeps its fatbins among other data, and a file without section headers must also
  /// be scanned. Code may point into these fatbins, so they are listed but never pruned.
  void search(Range range) {
    std::uint64_t done = 0;
    for (const std::uint64_t at : reader_.find(range, kFatbinMagic, limits::kDeviceImages.most)) {
      std::optional<Container> container =
          at < done ? std::nullopt : read_fatbin(reader_, {at, range.end() - at}, budget_);
      if (!container) continue;
      container->prunable = false;
      container->among_data = true;
      done = container->range.end();
      add(std::move(*container));
    }
  }

  BufferedReader reader_;
  Budget budget_;
  DeviceCode code_;
};

}  // namespace

bool Container::supports(const Arch& gpu) const {
  return std::ranges::any_of(images, [&](const DeviceImage& image) {
    // A relocatable cubin is only input to a later link. Relocatable PTX can run, because the driver compiles and links
    // it.
    return (!relocatable || image.arch.code == Code::ptx) && image.arch.supports(gpu);
  });
}

bool DeviceCode::supports(const Arch& gpu) const {
  return std::ranges::any_of(containers, [&](const Container& container) { return container.supports(gpu); });
}

std::set<Arch> DeviceCode::archs() const {
  std::set<Arch> found;
  for (const Container& container : containers) {
    for (const DeviceImage& image : container.images)
      found.insert({image.arch.code, image.arch.number, image.arch.suffix});
  }
  return found;
}

std::map<Arch, std::uint64_t> DeviceCode::bytes_by_arch(bool relocatable) const {
  std::map<Arch, std::uint64_t> bytes;
  for (const Container& container : containers) {
    if (container.relocatable != relocatable) continue;
    for (const DeviceImage& image : container.images)
      bytes[{image.arch.code, image.arch.number, image.arch.suffix}] += image.range.size;
  }
  return bytes;
}

DeviceCode read_device_code(const Content& content, Search search) { return ContainerScanner(content).run(search); }

bool is_standalone_device_file(const std::string& name) {
  return name.ends_with(".cubin") || name.ends_with(".fatbin");
}

DeviceCode read_loose_device_code(const Content& content) {
  constexpr std::uint64_t kHeaderSize = sizeof(Elf64_Ehdr);
  const Bytes header = content.open()->read({0, std::min(content.size(), kHeaderSize)});
  if (as_text(header).starts_with(kFatbinMagic)) return ContainerScanner(content).run_on_fatbin();
  if (header.size() < kHeaderSize || !as_text(header).starts_with(ELFMAG) || load(header, 18, 2) != EM_CUDA) return {};
  // The architecture is the lowest byte of e_flags, or the second byte from version 8 of NVIDIA's ABI onwards.
  const Arch arch{Code::cubin, header[offsetof(Elf64_Ehdr, e_flags) + (header[EI_ABIVERSION] >= 8 ? 1 : 0)]};
  const Range whole{0, content.size()};
  return {{{.range = whole, .images = {{arch, whole}}, .prunable = false}}};
}

}  // namespace wheelfix::gpu
