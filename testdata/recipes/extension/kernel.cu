__global__ void square(float* x) { x[threadIdx.x] *= x[threadIdx.x]; }

void square_on_gpu(float* x, int size) { square<<<1, size>>>(x); }
