/* `f` gives 42 only if relocations, constructors, thread-local data, .bss and unwind tables all survived an edit. */
#define _GNU_SOURCE
#include <link.h>
#include <stdio.h>
#include <string.h>

int g(void);

static int constructed;
static char zeroes[70000];
static const char* volatile text = "abcd";
static __thread int local = 7;

__attribute__((constructor)) static void construct(void) { constructed = 1; }

/* An unwinder finds its tables through the program headers, wherever those are. */
static int holds(struct dl_phdr_info* file, size_t size, void* address) {
  for (int i = 0; size && i < file->dlpi_phnum; ++i) {
    const ElfW(Phdr)* it = &file->dlpi_phdr[i];
    if (it->p_type == PT_LOAD && (ElfW(Addr))address - file->dlpi_addr - it->p_vaddr < it->p_memsz) return 1;
  }
  return 0;
}

/* Some tests link this section right behind the program headers. */
__attribute__((section(".early"), noinline)) int f(void) {
  zeroes[sizeof zeroes - 1] += 1;
  const int intact = constructed && local++ == 7 && strlen(text) == 4 && zeroes[sizeof zeroes - 1] == 1;
  return intact && dl_iterate_phdr(holds, zeroes) ? g() : -1;
}

#ifdef PROGRAM
int main(void) { return printf("%d", f()) < 0; }
#endif
