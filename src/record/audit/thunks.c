// Each thunk wraps one function. It marks the call, unless the library is calling itself, as its constructors do, and
// then jumps to the function. It uses only the registers that the PLT may clobber too.
#include <sys/mman.h>

#include "audit.h"

struct Thunk {
  char code[48];
  uintptr_t library_start;
  uintptr_t library_size;
  uint8_t* mark;
  uintptr_t target;
  const char* name;
};

// The code that is copied into each thunk. It addresses the thunk's fields relative to itself. The mark is read before
// it is written, so that threads do not contend for its cache line.
extern const char thunk_code[48] __attribute__((visibility("hidden")));
__asm__(
    ".pushsection .rodata\n"
    ".balign 8\n"
    "thunk_code:\n"
#ifdef __x86_64__
    "  mov (%rsp), %r11\n"
    "  sub 2f(%rip), %r11\n"
    "  cmp 2f+8(%rip), %r11\n"
    "  jb 1f\n"
    "  mov 2f+16(%rip), %r11\n"
    "  cmpb $0, (%r11)\n"
    "  jne 1f\n"
    "  movb $1, (%r11)\n"
    "1:jmp *2f+24(%rip)\n"
#else
    "  ldr x16, 2f\n"
    "  ldr x17, 2f+8\n"
    "  sub x16, x30, x16\n"
    "  cmp x16, x17\n"
    "  b.lo 1f\n"
    "  ldr x16, 2f+16\n"
    "  ldrb w17, [x16]\n"
    "  cbnz w17, 1f\n"
    "  mov w17, 1\n"
    "  strb w17, [x16]\n"
    "1:ldr x16, 2f+24\n"
    "  br x16\n"
#endif
    ".org thunk_code + 48\n"
    "2:\n"
    ".popsection\n");

/// One library's thunks. They are never unmapped: other threads may still call them while the process ends.
struct Thunks {
  struct Thunk* each;
  size_t count;
  const uint8_t* marks;
  bool is_released;
};

// The loader calls `add_thunks` and `release_thunks` under its lock. Any thread may call `behind_thunk`.
static struct Thunks all_thunks[kLedgerLibraries];
static size_t thunks_count;

/// Returns writable thunks for a library: those of its last load if it was closed, or else new ones.
static struct Thunks* writable_thunks(const uint8_t* marks, long size) {
  for (size_t i = 0; i < thunks_count; ++i) {
    struct Thunks* thunks = &all_thunks[i];
    if (thunks->marks != marks || !thunks->is_released) continue;
    thunks->is_released = false;
    // Map new pages, because aarch64 would not see new code in pages that have been executable.
    const long flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED;
    return system_call(SYS_mmap, (long)thunks->each, size, PROT_READ | PROT_WRITE, flags, -1) < 0 ? NULL : thunks;
  }
  if (thunks_count == kLedgerLibraries) return NULL;
  const long address = system_call(SYS_mmap, 0, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1);
  if (address < 0) return NULL;
  struct Thunks* thunks = &all_thunks[thunks_count];
  thunks->each = (struct Thunk*)address;
  thunks->marks = marks;
  __atomic_store_n(&thunks_count, thunks_count + 1, __ATOMIC_RELEASE);
  return thunks;
}

void release_thunks(const uint8_t* marks) {
  struct Thunks* found = NULL;
  for (size_t i = 0; i < thunks_count; ++i) {
    if (all_thunks[i].marks != marks || all_thunks[i].is_released) continue;
    if (found != NULL) return;  // it is loaded in two namespaces, and the other copy still needs its thunks
    found = &all_thunks[i];
  }
  if (found != NULL) found->is_released = true;
}

bool add_thunks(const struct Symbols* symbols, const struct Layout* layout, uint8_t* marks) {
  const long size = (long)(symbols->count * sizeof(struct Thunk));
  struct Thunks* thunks = writable_thunks(marks, size);
  if (thunks == NULL) return false;
  thunks->count = 0;
  const uintptr_t base = symbols->file->l_addr;
  for (uint32_t i = 0; i < symbols->count; ++i) {
    const ElfW(Sym)* symbol = &symbols->table[i];
    if (!is_function(symbol)) continue;
    struct Thunk* thunk = &thunks->each[thunks->count++];
    copy_bytes(thunk->code, thunk_code, sizeof thunk->code);
    thunk->library_start = layout->start;
    thunk->library_size = layout->size;
    thunk->mark = marks + i;
    thunk->target = base + symbol->st_value;
    thunk->name = symbols->names + symbol->st_name;
  }
  if (system_call(SYS_mprotect, (long)thunks->each, size, PROT_READ | PROT_EXEC, 0, 0) != 0) return false;
  for (size_t i = 0; i < thunks->count; ++i)
    symbols->table[thunks->each[i].mark - marks].st_value = (uintptr_t)&thunks->each[i] - base;
  return true;
}

const void* behind_thunk(const void* address, const char** name) {
  const size_t count = __atomic_load_n(&thunks_count, __ATOMIC_ACQUIRE);
  for (const struct Thunks* thunks = all_thunks; thunks != all_thunks + count; ++thunks) {
    const size_t index = ((uintptr_t)address - (uintptr_t)thunks->each) / sizeof(struct Thunk);
    if (index >= thunks->count) continue;
    *name = thunks->each[index].name;
    return (const void*)thunks->each[index].target;
  }
  return address;
}
