// A PyTorch operator that uses a kernel of its own and cuBLAS: torch.ops.squares.total(x) is the sum of x's squares.
#include <ATen/core/Tensor.h>
#include <Python.h>
#include <c10/cuda/CUDAGuard.h>
#include <cublas_v2.h>
#include <torch/library.h>

void square_on_gpu(float* x, int size);

static double total(const at::Tensor& x) {
  if (!x.is_cuda()) return x.square().sum().item<double>();
  const c10::cuda::CUDAGuard guard(x.device());
  const at::Tensor squares = x.clone();
  square_on_gpu(squares.data_ptr<float>(), squares.numel());
  cublasHandle_t blas;
  float sum = 0;
  TORCH_CHECK(cublasCreate(&blas) == CUBLAS_STATUS_SUCCESS);
  TORCH_CHECK(cublasSasum(blas, squares.numel(), squares.data_ptr<float>(), 1, &sum) == CUBLAS_STATUS_SUCCESS);
  cublasDestroy(blas);
  return sum;
}

TORCH_LIBRARY(squares, library) { library.def("total", total); }

static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "squares", nullptr, -1};
PyMODINIT_FUNC PyInit_squares() { return PyModule_Create(&definition); }
