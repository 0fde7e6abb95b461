// The file that `record` shares with every process of a run. The audit module maps it and writes to it, so nothing
// has to happen when a process ends, and one that is killed loses nothing. This header is for both C and C++.
#pragma once

// NOLINTBEGIN(modernize-*, cert-int09-c, performance-enum-size, readability-enum-initial-value)
#include <stdint.h>

enum { kLedgerLibraries = 1 << 14, kLedgerHeap = 1 << 24, kLedgerPathSize = 4096 };

/// `record` writes the two files' paths over these texts in its copy of the module.
#define WHEELFIX_MODULE_PLACE "@wheelfix-module@"
#define WHEELFIX_LEDGER_PLACE "@wheelfix-ledger@"

/// With an audit module, glibc sizes static TLS before it loads any library. This leaves room for jemalloc and the
/// like.
#define WHEELFIX_STATIC_TLS "glibc.rtld.optional_static_tls=8192"

struct LedgerLibrary {
  uint32_t path;          ///< in the heap
  uint32_t soname;        ///< in the heap. It identifies a temporary copy that has since been deleted
  uint32_t marks;         ///< in the heap: a byte for each dynamic symbol, which is set when another file uses that
  uint32_t symbol_count;  ///< 0 if the library was loaded and not watched
  uint32_t is_ready;
};

struct Ledger {
  uint32_t processes;      ///< that loaded the module
  uint32_t escapes;        ///< programs that were started out of its reach
  uint32_t failures;       ///< libraries that could not be entered
  uint32_t cuda_searches;  ///< for NVIDIA's driver, whether or not it was found
  uint32_t level_zero_searches;
  uint32_t library_count;
  uint32_t heap_used;
  struct LedgerLibrary libraries[kLedgerLibraries];
  uint8_t heap[kLedgerHeap];
};
// NOLINTEND(modernize-*, cert-int09-c, performance-enum-size, readability-enum-initial-value)
