#include "wheelfix/elf/os_abi.hpp"

#include <map>

#include "wheelfix/io/error.hpp"
#include "wheelfix/io/text.hpp"

namespace wheelfix::elf {
namespace {

/// The first name of each is the one that is printed.
const std::map<std::uint8_t, Strings>& os_abis() {
  static const std::map<std::uint8_t, Strings> kNames{{0, {"System V", "system-v", "sysv"}},
                                                      {1, {"HP-UX"}},
                                                      {2, {"NetBSD"}},
                                                      {3, {"Linux", "gnu"}},
                                                      {4, {"GNU Hurd", "gnu-hurd", "hurd"}},
                                                      {6, {"Solaris"}},
                                                      {7, {"AIX"}},
                                                      {8, {"IRIX"}},
                                                      {9, {"FreeBSD"}},
                                                      {10, {"Tru64"}},
                                                      {12, {"OpenBSD"}},
                                                      {13, {"OpenVMS"}}};
  return kNames;
}

}  // namespace

std::string name_of_os_abi(std::uint8_t code) {
  return os_abis().contains(code) ? os_abis().at(code).front() : fmt::format("0x{:02X}", code);
}

std::uint8_t parse_os_abi(const std::string& name) {
  for (const auto& [code, names] : os_abis()) {
    if (contains(names, lower(trim(name))) || lower(names.front()) == lower(trim(name))) return code;
  }
  throw misused("`{}` is not an OS ABI", name).with_hint("Linux loads `sysv` and `linux`");
}

}  // namespace wheelfix::elf
