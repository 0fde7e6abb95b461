// What a file has besides its bytes. A file that replaces another must have the same.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "wheelfix/io/file.hpp"

namespace wheelfix {

class Attributes {
 public:
  /// Nothing if there is no such file. Throws if it is not a regular one.
  static std::optional<Attributes> of(const std::string& path);

  /// Refuses if the system does not let us. It must come after the last write, which takes away the setuid bit.
  void give_to(const Descriptor& file) const;

 private:
  void give_owner_to(const Descriptor& file) const;

  std::string path_;
  struct stat status_{};
  std::map<std::string, std::string> extended_;  ///< ACLs, capabilities and labels among them
};

}  // namespace wheelfix
