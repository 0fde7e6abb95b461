// The audit module of `wheelfix record`, which glibc's loader loads through LD_AUDIT. It distinguishes the libraries
// that are called from those that are only loaded.
//
// The loader's own hook for calls misses those that go through the GOT. But `la_objopen` runs before anything binds to
// a library. There, each function's symbol is pointed at a thunk, which sets a byte in the ledger and jumps to the
// function. The PLT, the GOT and `dlsym` all get their addresses from the symbol table.
#include <fcntl.h>
#include <sys/mman.h>

#include "audit.h"

#define EXPORTED __attribute__((visibility("default")))

struct Ledger* ledger;
char module_path[kLedgerPathSize] = WHEELFIX_MODULE_PLACE;
// NOLINTNEXTLINE(misc-use-internal-linkage): the compiler must not treat the placeholder as a constant
char ledger_path[kLedgerPathSize] = WHEELFIX_LEDGER_PLACE;

void count(uint32_t* counter) { __atomic_fetch_add(counter, 1, __ATOMIC_RELAXED); }

static bool is_one_of(const char* path, const char* const* starts) {
  const char* name = path + length_of(path);
  while (name != path && name[-1] != '/') --name;
  while (*starts != NULL && !starts_with(name, *starts)) ++starts;
  return *starts != NULL;
}

static bool is_c_library(const char* path) {
  static const char* const kNames[] = {"libc.so", "libc-2.", "libdl.so", "libdl-2.", NULL};
  return is_one_of(path, kNames);
}

/// Returns true for libraries that get no thunks. They are never stubbed, and some of them compare their own functions'
/// addresses with pointers that they are passed.
static bool is_left_alone(const char* path) {
  static const char* const kNames[] = {"ld-",       "libm.so", "libpthread", "librt.so",   "libgcc_s",   "libstdc++",
                                       "libpython", "libasan", "libtsan",    "libcuda.so", "libnvidia-", NULL};
  return is_one_of(path, kNames);
}

/// Finds or creates a library's ledger entry, which all processes share. Two processes that race get one entry each,
/// and `record` merges them.
static struct LedgerLibrary* entry_for(const char* path, const char* soname, uint32_t symbol_count) {
  const uint32_t known = __atomic_load_n(&ledger->library_count, __ATOMIC_RELAXED);
  for (uint32_t i = 0; i < known && i < kLedgerLibraries; ++i) {
    struct LedgerLibrary* library = &ledger->libraries[i];
    if (__atomic_load_n(&library->is_ready, __ATOMIC_ACQUIRE) && library->symbol_count == symbol_count &&
        is_same_text((const char*)ledger->heap + library->path, path) &&
        is_same_text((const char*)ledger->heap + library->soname, soname))
      return library;
  }
  const uint32_t path_size = (uint32_t)length_of(path) + 1;
  const uint32_t soname_size = (uint32_t)length_of(soname) + 1;
  const uint32_t size = path_size + soname_size + symbol_count;
  const uint32_t index = __atomic_fetch_add(&ledger->library_count, 1, __ATOMIC_RELAXED);
  const uint32_t place = __atomic_fetch_add(&ledger->heap_used, size, __ATOMIC_RELAXED);
  if (index >= kLedgerLibraries || (uint64_t)place + size > kLedgerHeap) {
    count(&ledger->failures);
    return NULL;
  }
  struct LedgerLibrary* entry = &ledger->libraries[index];
  copy_bytes(ledger->heap + place, path, path_size);
  entry->path = place;
  entry->soname = place + path_size;
  copy_bytes(ledger->heap + entry->soname, soname, soname_size);
  entry->marks = entry->soname + soname_size;
  entry->symbol_count = symbol_count;
  __atomic_store_n(&entry->is_ready, 1, __ATOMIC_RELEASE);
  return entry;
}

static struct LedgerLibrary* enter(const struct Symbols* symbols, uint32_t symbol_count) {
  const char* path = symbols->file->l_name;
  if (path[0] == '/') return entry_for(path, soname_of(symbols), symbol_count);
  char whole[kLedgerPathSize + length_of(path) + 1];
  const long size = system_call(SYS_getcwd, (long)whole, kLedgerPathSize, 0, 0, 0);
  if (size <= 0) {
    count(&ledger->failures);
    return NULL;
  }
  whole[size - 1] = '/';
  copy_bytes(whole + size, path, length_of(path) + 1);
  return entry_for(whole, soname_of(symbols), symbol_count);
}

/// Installs a library's thunks. Returns its marks, or null if its calls cannot be tracked.
static uint8_t* watch(const struct Symbols* symbols) {
  struct Layout layout;
  if (is_left_alone(symbols->file->l_name) || !unlock_table(symbols, &layout)) return NULL;
  const struct LedgerLibrary* entry = enter(symbols, symbols->count);
  const bool is_watched = entry != NULL && add_thunks(symbols, &layout, ledger->heap + entry->marks);
  lock_table(&layout);
  return is_watched ? ledger->heap + entry->marks : NULL;
}

/// Maps the ledger. If there is none, the recording is over, and returning 0 makes the loader ignore this module.
EXPORTED unsigned la_version(unsigned version) {
  const long file = system_call(SYS_openat, AT_FDCWD, (long)ledger_path, O_RDWR | O_CLOEXEC, 0, 0);
  if (file < 0) return 0;
  const long address = system_call(SYS_mmap, 0, sizeof(struct Ledger), PROT_READ | PROT_WRITE, MAP_SHARED, file);
  system_call(SYS_close, file, 0, 0, 0, 0);
  if (address < 0) return 0;
  ledger = (struct Ledger*)address;
  count(&ledger->processes);
  return version;
}

EXPORTED unsigned la_objopen(struct link_map* file, Lmid_t space, uintptr_t* cookie) {
  const bool is_program = file->l_name[0] == '\0';
  if (starts_with(file->l_name, "linux-vdso")) return 0;
  const struct Symbols symbols = symbols_of(file);
  if (is_program || is_c_library(file->l_name)) {
    struct Layout layout;
    if (space != LM_ID_BASE) return 0;
    find_environment(&symbols);
    if (is_program) return 0;
    if (unlock_table(&symbols, &layout)) {
      wrap_c_library(&symbols);
      lock_table(&layout);
    } else {
      count(&ledger->failures);
    }
    return 0;
  }
  uint8_t* marks = watch(&symbols);
  if (marks == NULL) {
    enter(&symbols, 0);
    return 0;
  }
  *cookie = (uintptr_t)marks;
  // No file sets LA_FLG_BINDFROM, so `la_symbind64` is called only for `dlsym`.
  return LA_FLG_BINDTO;
}

EXPORTED char* la_objsearch(const char* name, uintptr_t* cookie, unsigned step) {
  static const char* const kCuda[] = {"libcuda.so", NULL};
  static const char* const kLevelZero[] = {"libze_loader.so", NULL};
  (void)cookie;
  if (step == LA_SER_ORIG && is_one_of(name, kCuda)) count(&ledger->cuda_searches);
  if (step == LA_SER_ORIG && is_one_of(name, kLevelZero)) count(&ledger->level_zero_searches);
  return (char*)name;
}

EXPORTED unsigned la_objclose(uintptr_t* cookie) {
  release_thunks((const uint8_t*)*cookie);
  return 0;
}

/// Marks a variable as used when `dlsym` looks it up, since thunks cannot detect access to data.
EXPORTED uintptr_t la_symbind64(Elf64_Sym* symbol, unsigned index, uintptr_t* user, uintptr_t* marks, unsigned* flags,
                                const char* name) {
  (void)user;
  (void)name;
  if ((*flags & LA_SYMB_DLSYM) != 0 && !is_function(symbol)) ((uint8_t*)*marks)[index] = 1;
  return symbol->st_value;
}
