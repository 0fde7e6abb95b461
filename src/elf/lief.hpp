// Helpers shared by the two users of LIEF. Its headers are slow to compile, so few files include this one.
#pragma once

#include <LIEF/ELF.hpp>
#include <LIEF/logging.hpp>
#include <mutex>

#include "wheelfix/elf/info.hpp"

namespace wheelfix::elf {

enum class Symbols : bool { skip, read };

/// Returns null if LIEF cannot parse the file.
inline std::unique_ptr<LIEF::ELF::Binary> parse_with_lief(const Bytes& file, Symbols symbols) {
  static std::once_flag quiet;
  std::call_once(quiet, [] { LIEF::logging::disable(); });
  LIEF::ELF::ParserConfig config;
  config.parse_relocations = config.parse_symtab_symbols = config.parse_notes = config.parse_overlay = false;
  config.parse_dyn_symbols = config.parse_symbol_versions = symbols == Symbols::read;
  config.count_mtd = LIEF::ELF::ParserConfig::DYNSYM_COUNT::HASH;
  return LIEF::ELF::Parser::parse(file, config);
}

/// Copies DT_NEEDED, DT_SONAME, DT_RPATH and DT_RUNPATH into `linkage`.
inline void read_names(const LIEF::ELF::Binary& binary, Linkage& linkage) {
  for (const LIEF::ELF::DynamicEntry& entry : binary.dynamic_entries()) {
    if (const auto* needed = entry.cast<LIEF::ELF::DynamicEntryLibrary>()) linkage.needed.push_back(needed->name());
    if (const auto* soname = entry.cast<LIEF::ELF::DynamicSharedObject>()) linkage.soname = soname->name();
    if (const auto* rpath = entry.cast<LIEF::ELF::DynamicEntryRpath>()) linkage.rpath = rpath->rpath();
    if (const auto* runpath = entry.cast<LIEF::ELF::DynamicEntryRunPath>()) linkage.runpath = runpath->runpath();
  }
}

}  // namespace wheelfix::elf
