/* With STAND_IN, a rocBLAS that counts the kernel files beside it. Without, a library that uses it. */
#define _GNU_SOURCE
#include <glob.h>
#include <link.h>
#include <stdio.h>
#include <string.h>

int rocblas_initialize(void);

#ifdef STAND_IN
static int count_kernels(struct dl_phdr_info* info, size_t size, void* unused) {
  const char* name = strstr(info->dlpi_name, "/librocblas.so");
  if (!name) return 0;
  char pattern[4096];
  glob_t found;
  snprintf(pattern, sizeof pattern, "%.*s/rocblas/library/*.hsaco", (int)(name - info->dlpi_name), info->dlpi_name);
  return glob(pattern, 0, 0, &found) ? 0 : found.gl_pathc;
}

int rocblas_initialize(void) { return dl_iterate_phdr(count_kernels, 0); }
#else
int probe(void) { return rocblas_initialize(); }
#endif
