// One kernel, in a library that loads without a GPU.
__global__ void kernel(float* x) { *x += 1; }

extern "C" int f() { return 42; }
