// The names of the operating systems that an ELF header can claim, as patchelf spells them.
#pragma once

#include <cstdint>
#include <string>

namespace wheelfix::elf {

std::string name_of_os_abi(std::uint8_t code);
/// Throws if the name is unknown.
std::uint8_t parse_os_abi(const std::string& name);

}  // namespace wheelfix::elf
