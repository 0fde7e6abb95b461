// A loaded file's dynamic symbol table: finding it, and making it writable.
#include <fcntl.h>
#include <sys/mman.h>

#include "audit.h"

/// Returns the address in a dynamic entry. The loader has already made most such addresses absolute, but which ones
/// depends on the glibc version.
static void* table_of(const struct link_map* file, ElfW(Sxword) tag) {
  for (const ElfW(Dyn)* it = file->l_ld; it != NULL && it->d_tag != DT_NULL; ++it) {
    if (it->d_tag == tag)
      return (void*)(it->d_un.d_ptr < file->l_addr ? it->d_un.d_ptr + file->l_addr : it->d_un.d_ptr);
  }
  return NULL;
}

static uint32_t count_symbols(const struct link_map* file) {
  const uint32_t* gnu = table_of(file, DT_GNU_HASH);
  if (gnu == NULL) {
    const uint32_t* sysv = table_of(file, DT_HASH);
    return sysv == NULL ? 0 : sysv[1];
  }
  const uint32_t bucket_count = gnu[0];
  const uint32_t first_hashed = gnu[1];
  const uint32_t* buckets = gnu + 4 + ((size_t)2 * gnu[2]);
  const uint32_t* chains = buckets + bucket_count;
  uint32_t last = 0;
  for (uint32_t i = 0; i < bucket_count; ++i) last = buckets[i] > last ? buckets[i] : last;
  if (last < first_hashed) return first_hashed;
  while ((chains[last - first_hashed] & 1U) == 0) ++last;
  return last + 1;
}

struct Symbols symbols_of(const struct link_map* file) {
  return (struct Symbols){file, table_of(file, DT_SYMTAB), count_symbols(file), table_of(file, DT_STRTAB),
                          table_of(file, DT_VERSYM)};
}

const char* soname_of(const struct Symbols* symbols) {
  for (const ElfW(Dyn)* entry = symbols->file->l_ld; entry != NULL && entry->d_tag != DT_NULL; ++entry) {
    if (entry->d_tag == DT_SONAME && symbols->names != NULL) return symbols->names + entry->d_un.d_val;
  }
  return "";
}

bool is_function(const ElfW(Sym) * symbol) {
  const unsigned type = ELF64_ST_TYPE(symbol->st_info);
  return (type == STT_FUNC || type == STT_GNU_IFUNC) && symbol->st_shndx != SHN_UNDEF && symbol->st_shndx != SHN_ABS;
}

uintptr_t address_of(const struct Symbols* symbols, const char* name) {
  for (uint32_t i = 0; i < symbols->count; ++i) {
    const ElfW(Sym)* it = &symbols->table[i];
    const bool is_old = symbols->versions != NULL && (symbols->versions[i] & 0x8000U) != 0;
    if (it->st_shndx != SHN_UNDEF && !is_old && is_same_text(symbols->names + it->st_name, name))
      return symbols->file->l_addr + it->st_value;
  }
  return 0;
}

static bool read_at(long file, void* into, size_t size, size_t offset) {
  return system_call(SYS_pread64, file, (long)into, (long)size, (long)offset, 0) == (long)size;
}

/// The program headers need not be in memory, so they are read from the file.
static bool read_layout(long file, const struct Symbols* symbols, struct Layout* layout) {
  const uintptr_t table = (uintptr_t)symbols->table;
  ElfW(Ehdr) header;
  if (!read_at(file, &header, sizeof header, 0)) return false;
  layout->start = 0;
  layout->table_protection = PROT_NONE;
  for (size_t i = 0; i < header.e_phnum; ++i) {
    ElfW(Phdr) segment;
    if (!read_at(file, &segment, sizeof segment, header.e_phoff + (i * sizeof segment))) return false;
    if (segment.p_type != PT_LOAD) continue;
    const uintptr_t start = symbols->file->l_addr + segment.p_vaddr;
    if (layout->start == 0) layout->start = start;
    layout->size = start + segment.p_memsz - layout->start;
    if (table - start >= segment.p_memsz) continue;
    layout->table_protection =
        PROT_READ | ((segment.p_flags & PF_W) != 0 ? PROT_WRITE : 0) | ((segment.p_flags & PF_X) != 0 ? PROT_EXEC : 0);
  }
  return layout->table_protection != PROT_NONE;
}

bool unlock_table(const struct Symbols* symbols, struct Layout* layout) {
  const long file = system_call(SYS_openat, AT_FDCWD, (long)symbols->file->l_name, O_RDONLY | O_CLOEXEC, 0, 0);
  if (file < 0) return false;
  const bool is_read = symbols->count != 0 && read_layout(file, symbols, layout);
  system_call(SYS_close, file, 0, 0, 0, 0);
  // The page size is unknown here, so try each one: mprotect rejects an address that is not page-aligned.
  for (uintptr_t page = 4096; is_read && page <= 65536; page *= 4) {
    layout->table_page = (uintptr_t)symbols->table / page * page;
    layout->table_size = (uintptr_t)(symbols->table + symbols->count) - layout->table_page;
    if (system_call(SYS_mprotect, (long)layout->table_page, (long)layout->table_size, PROT_READ | PROT_WRITE, 0, 0) ==
        0)
      return true;
  }
  return false;
}

void lock_table(const struct Layout* layout) {
  system_call(SYS_mprotect, (long)layout->table_page, (long)layout->table_size, layout->table_protection, 0, 0);
}
