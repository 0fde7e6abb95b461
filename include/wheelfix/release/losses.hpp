// `diff --fail-on-loss`: finds what an old release supported and a new release does not.
#pragma once

#include "wheelfix/resolve/devices.hpp"
#include "wheelfix/tree/tree.hpp"
#include "wheelfix/wheel/variant.hpp"

namespace wheelfix::release {

struct Loss {
  std::string kind;    ///< one of `loss_kinds`
  std::string name;    ///< what is lost: "3.9", "sm_80", a module, a symbol
  std::string detail;  ///< optional explanation, such as "now requires 570"
  std::string wheel;   ///< the file name of the old wheel that had it

  auto operator<=>(const Loss&) const = default;
};
using Losses = std::vector<Loss>;

const Strings& loss_kinds();

/// The metadata by which an installer selects a wheel.
struct ReleaseWheel {
  explicit ReleaseWheel(const zip::Archive& archive);

  wheel::Package package;
  wheel::Variant variant;  ///< its label is empty for a non-variant wheel
};

/// The index of an old wheel, and that of a new wheel that some of its users will get instead.
struct WheelPair {
  std::size_t before = 0;
  std::size_t after = 0;
  std::set<unsigned> gpus{};  ///< the NVIDIA GPUs of those users; empty if the choice does not depend on the GPU
  bool has_fallback = false;  ///< either is a variant, and both releases have a non-variant wheel for older drivers
};

/// How the wheels of two releases of one distribution correspond, by their tags and variants.
struct WheelPairs {
  std::vector<WheelPair> pairs;
  Losses losses;  ///< the Python versions, platforms, libc versions and GPUs for which no wheel remains
};
WheelPairs pair_wheels(const std::vector<ReleaseWheel>& before, const std::vector<ReleaseWheel>& after);

/// The GPU support, modules and symbols that a wheel provides once it is installed.
struct WheelContents {
  WheelContents(const tree::Tree& tree, const std::vector<resolve::DeviceFile>& device_files,
                const gpu::Catalogue& catalogue, Workers& workers);

  std::string wheel;
  std::set<gpu::Arch> archs;
  std::vector<resolve::DeviceFile> devices;
  std::string oldest_driver;
  std::set<std::string> modules;
  std::set<std::string> public_modules;        ///< modules with public names, and extension modules
  std::map<std::string, std::string> symbols;  ///< maps each export of the project's own libraries to one of them
  std::vector<elf::ElfInfoPtr> libraries;      ///< excludes stubs
  std::set<std::string>
      bundled;                  ///< the bundled libraries that are not stubs, by their names without versions or hashes
  std::set<std::string> stubs;  ///< the stubs, by such names
};

/// Returns the GPUs, drivers, modules and symbols that `before` supports or provides and `after` does not.
Losses find_losses(const WheelContents& before, const WheelContents& after, const WheelPair& pair);

}  // namespace wheelfix::release
