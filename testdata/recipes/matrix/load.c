/* load LIBRARY: prints what the library's probe() returns, then every file that is loaded. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <link.h>
#include <stdio.h>

static int print_name(struct dl_phdr_info* info, size_t size, void* unused) { return puts(info->dlpi_name) < 0; }

int main(int count, char** arguments) {
  void* library = dlopen(arguments[1], RTLD_NOW);
  if (!library) return fputs(dlerror(), stderr), 1;
  printf("%d\n", ((int (*)(void))dlsym(library, "probe"))());
  return dl_iterate_phdr(print_name, 0);
}
