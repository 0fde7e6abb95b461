/* Has NVRTC compile a kernel, for which it opens its builtins, and returns CUDA's major version. Needs no GPU. */
int cudaDriverGetVersion(int* version);
int nvrtcVersion(int* major, int* minor);
int nvrtcCreateProgram(void** program, const char* source, const char* name, int headers, void* texts, void* names);
int nvrtcCompileProgram(void* program, int count, void* options);

int probe(void) {
  int driver, major, minor;
  void* program;
  if (cudaDriverGetVersion(&driver) || nvrtcVersion(&major, &minor)) return -1;
  if (nvrtcCreateProgram(&program, "__global__ void k(float* x) { *x = sinf(*x); }", "k.cu", 0, 0, 0)) return -2;
  return nvrtcCompileProgram(program, 0, 0) ? -3 : major;
}
