// `diff --fail-on-loss`: finds what an old release supported and a new release does not.
#pragma once

#include "wheelfix/resolve/devices.hpp"
#include "wheelfix/tree/tree.hpp"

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

/// How the wheels of two releases of one distribution correspond, by their tags.
struct WheelPairs {
  /// Each pair has the index of an old wheel, and that of a new wheel that some of its users will get instead.
  std::vector<std::pair<std::size_t, std::size_t>> pairs;
  Losses losses;  ///< the lost Python versions, platforms and libc versions
};
WheelPairs pair_wheels(const std::vector<wheel::Package>& before, const std::vector<wheel::Package>& after);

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
  std::vector<elf::ElfInfoPtr> libraries;
};

/// Returns the GPUs, drivers, modules and symbols that `before` supports or provides and `after` does not.
Losses find_losses(const WheelContents& before, const WheelContents& after);

}  // namespace wheelfix::release
