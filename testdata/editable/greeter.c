/* A module that needs a library of the machine's, for editable installations. */
#include <Python.h>

int greeting(void);

static struct PyModuleDef definition = {PyModuleDef_HEAD_INIT, "greeter"};

PyMODINIT_FUNC PyInit_greeter(void) { return greeting() ? PyModule_Create(&definition) : NULL; }
