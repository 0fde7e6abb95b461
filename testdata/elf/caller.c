/* caller LIBRARY FUNCTION: prints what the function returns. */
#include <dlfcn.h>
#include <stdio.h>

int main(int count, char** words) {
  void* library = count == 3 ? dlopen(words[1], RTLD_LAZY) : NULL;
  void* function = library ? dlsym(library, words[2]) : NULL;
  if (!function) return fprintf(stderr, "%s", dlerror()), 1;
  printf("%d", ((int (*)(void))function)());
  return 0;
}
