/* The demo's extension module. run() needs a library from outside the wheel: NVRTC, or else libgreeting. */
#define Py_LIMITED_API 0x03090000
#include <Python.h>

#ifdef WITH_NVRTC
#include <nvrtc.h>

/* Needs no GPU. Compiling makes NVRTC dlopen libnvrtc-builtins, which no DT_NEEDED entry names. */
static PyObject* run(PyObject* self, PyObject* unused) {
  nvrtcProgram program;
  size_t size = 0;
  nvrtcResult status = nvrtcCreateProgram(&program, "__global__ void k(float* x) { *x = sinf(*x); }", "k.cu", 0, 0, 0);
  if (!status) status = nvrtcCompileProgram(program, 0, 0);
  if (!status) status = nvrtcGetPTXSize(program, &size);
  if (status) return PyErr_Format(PyExc_RuntimeError, "%s", nvrtcGetErrorString(status));
  return PyUnicode_FromFormat("NVRTC compiled a kernel to %zu bytes of PTX", size);
}
#else
const char* greeting(void);

static PyObject* run(PyObject* self, PyObject* unused) { return PyUnicode_FromString(greeting()); }
#endif

static PyMethodDef methods[] = {{"run", run, METH_NOARGS, 0}, {0}};
static PyModuleDef module = {PyModuleDef_HEAD_INIT, "demo", 0, -1, methods};
PyMODINIT_FUNC PyInit_demo(void) { return PyModule_Create(&module); }
