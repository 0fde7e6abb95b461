// An extension module that uses both the CUDA runtime (libcudart) and the driver (libcuda).
#define Py_LIMITED_API 0x030A0000
#include <Python.h>
#include <cuda.h>

__global__ void kernel(float a, float x, float y, float* result) { *result = a * x + y; }

static PyObject* saxpy(PyObject*, PyObject* arguments) {
  float a, x, y, result;
  if (!PyArg_ParseTuple(arguments, "fff", &a, &x, &y)) return nullptr;
  float* on_gpu;
  cudaError_t status = cudaMalloc(&on_gpu, sizeof result);
  if (status == cudaSuccess) {
    kernel<<<1, 1>>>(a, x, y, on_gpu);
    status = cudaGetLastError();
    if (status == cudaSuccess) status = cudaMemcpy(&result, on_gpu, sizeof result, cudaMemcpyDeviceToHost);
    cudaFree(on_gpu);
  }
  if (status != cudaSuccess) return PyErr_Format(PyExc_RuntimeError, "%s", cudaGetErrorString(status));
  return PyFloat_FromDouble(result);
}

static PyObject* gpu_count(PyObject*, PyObject*) {
  int count = 0;
  if (cuInit(0) == CUDA_SUCCESS) cuDeviceGetCount(&count);
  return PyLong_FromLong(count);
}

static PyMethodDef methods[] = {{"saxpy", saxpy, METH_VARARGS}, {"gpu_count", gpu_count, METH_NOARGS}, {}};
static PyModuleDef module = {PyModuleDef_HEAD_INIT, "saxpy._gpu", nullptr, -1, methods};

PyMODINIT_FUNC PyInit__gpu() { return PyModule_Create(&module); }
