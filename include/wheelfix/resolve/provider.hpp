// Another distribution, as a wheel or as installed on this machine. Its files are read only when they are wanted.
#pragma once

#include <map>
#include <memory>
#include <optional>

#include "wheelfix/gpu/catalogue.hpp"
#include "wheelfix/resolve/library.hpp"

namespace wheelfix::resolve {

class Provider {
 public:
  virtual ~Provider() = default;

  wheel::Package package;
  /// The installed location of each file, with its name in the distribution.
  std::map<std::string, std::string> files;

  /// Starts reading a file in the background, where that takes time.
  virtual void prefetch(const std::string& /*location*/) {}
  virtual LibraryPtr open(const std::string& location) = 0;
};
using ProviderPtr = std::shared_ptr<Provider>;

ProviderPtr open_wheel(const std::string& path, const gpu::Catalogue& catalogue, Workers& workers);

/// The directories where Python may have installed distributions, judging by the environment, and above `hints`.
Strings site_directories(const Strings& hints);
/// Null if none of the directories has it.
ProviderPtr find_installed(const std::string& name, const Strings& directories);

}  // namespace wheelfix::resolve
