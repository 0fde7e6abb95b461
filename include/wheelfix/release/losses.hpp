// `diff --fail-on-loss`: whom an old release served that a new one does not.
#pragma once

#include "wheelfix/resolve/devices.hpp"
#include "wheelfix/tree/tree.hpp"

namespace wheelfix::release {

struct Loss {
  std::string kind;    ///< one of `loss_kinds`
  std::string name;    ///< what is lost: "3.9", "sm_80", a module, a symbol
  std::string detail;  ///< "" or what is left, such as "it needs 2.28"
  std::string wheel;   ///< the file name of the old wheel that had it

  auto operator<=>(const Loss&) const = default;
};
using Losses = std::vector<Loss>;

const Strings& loss_kinds();

/// How the wheels of two releases of one distribution correspond, by their tags.
struct WheelPairs {
  /// The indexes of an old wheel, and of a new one that some of its users get.
  std::vector<std::pair<std::size_t, std::size_t>> pairs;
  Losses losses;  ///< of Pythons, platforms and C libraries
};
WheelPairs pair_wheels(const std::vector<wheel::Package>& before, const std::vector<wheel::Package>& after);

/// What a wheel has for those who can install it.
struct WheelContents {
  WheelContents(const tree::Tree& tree, const std::vector<resolve::DeviceFile>& device_files,
                const gpu::Catalogue& catalogue, Workers& workers);

  std::string wheel;
  std::set<gpu::Arch> archs;
  std::vector<resolve::DeviceFile> devices;
  std::string oldest_driver;
  std::set<std::string> modules;
  std::set<std::string> public_modules;        ///< and all extension modules
  std::map<std::string, std::string> symbols;  ///< of the project's own libraries, each with one that has it
  std::vector<elf::ElfInfoPtr> libraries;
};

/// The GPUs, drivers, modules and symbols that are lost.
Losses find_losses(const WheelContents& before, const WheelContents& after);

}  // namespace wheelfix::release
