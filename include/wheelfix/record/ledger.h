// The file that `record` shares with every process of a run. The audit module maps it and writes to it, so nothing
// has to happen when a process ends, and one that is killed loses nothing. This header is for both C and C++.
#pragma once

// NOLINTBEGIN(modernize-*, cert-int09-c, performance-enum-size, readability-enum-initial-value)
#include <stdint.h>

enum { kLedgerLibraries = 1 << 14, kLedgerHeap = 1 << 24, kLedgerPathSize = 4096 };

/// Placeholders, which `record` overwrites with the paths of the module and the ledger in its copy of the module.
#define WHEELFIX_MODULE_PLACE "@wheelfix-module@"
#define WHEELFIX_LEDGER_PLACE "@wheelfix-ledger@"

/// With an audit module, glibc sizes static TLS before it loads any library. This reserves space for libraries such as
/// jemalloc.
#define WHEELFIX_STATIC_TLS "glibc.rtld.optional_static_tls=8192"

struct LedgerLibrary {
  uint32_t path;          ///< heap offset
  uint32_t soname;        ///< heap offset; identifies a temporary copy that has since been deleted
  uint32_t marks;         ///< heap offset of one byte per dynamic symbol, set when another file uses the symbol
  uint32_t symbol_count;  ///< 0 if the library was loaded but its calls were not tracked
  uint32_t is_ready;
};

struct Ledger {
  uint32_t processes;      ///< processes that loaded the module
  uint32_t escapes;        ///< programs that were started without the module
  uint32_t failures;       ///< libraries that could not be recorded
  uint32_t cuda_searches;  ///< lookups of NVIDIA's driver, whether or not it was found
  uint32_t level_zero_searches;
  uint32_t library_count;
  uint32_t heap_used;
  struct LedgerLibrary libraries[kLedgerLibraries];
  uint8_t heap[kLedgerHeap];
};
// NOLINTEND(modernize-*, cert-int09-c, performance-enum-size, readability-enum-initial-value)
