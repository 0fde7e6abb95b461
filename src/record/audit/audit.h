// The declarations that the audit module's files share. module.c explains how the module works.
#pragma once

#include <link.h>

#include "system.h"
#include "wheelfix/record/ledger.h"

/// A loaded file's dynamic symbols.
struct Symbols {
  const struct link_map* file;
  ElfW(Sym) * table;
  uint32_t count;
  const char* names;
  const uint16_t* versions;  ///< may be null
};

// module.c
extern struct Ledger* ledger;
extern char module_path[kLedgerPathSize];
void count(uint32_t* counter);

// symbols.c
struct Symbols symbols_of(const struct link_map* file);
/// Returns the file's SONAME, or "" if it has none.
const char* soname_of(const struct Symbols* symbols);
bool is_function(const ElfW(Sym) * symbol);
/// Returns the address of the default version of a symbol that the file defines, or 0.
uintptr_t address_of(const struct Symbols* symbols, const char* name);

/// A loaded file's address range, and the pages of its symbol table.
struct Layout {
  uintptr_t start;
  uintptr_t size;
  uintptr_t table_page;  ///< the first page of the symbol table
  uintptr_t table_size;
  long table_protection;
};
/// Makes the symbol table writable, and fills in `layout`. Returns false on failure.
bool unlock_table(const struct Symbols* symbols, struct Layout* layout);
void lock_table(const struct Layout* layout);

// thunks.c
/// Makes each function set its byte of `marks` when another file calls it. The symbol table must be unlocked.
bool add_thunks(const struct Symbols* symbols, const struct Layout* layout, uint8_t* marks);
/// Lets `add_thunks` reuse the memory of a closed library's thunks, if that library is opened again.
void release_thunks(const uint8_t* marks);
/// If `address` is a thunk's, returns the real function and sets `name`. Returns any other address unchanged.
const void* behind_thunk(const void* address, const char** name);

// wrappers.c
void find_environment(const struct Symbols* symbols);
/// Installs the wrappers in libc or libdl, whose symbol table must be unlocked.
void wrap_c_library(const struct Symbols* symbols);
