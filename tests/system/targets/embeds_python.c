/* Runs Python code that calls back into C. Using PyCode_Type makes the linker copy it in here. */
#include <Python.h>

void *volatile kept;

static __attribute__((noinline)) PyObject *reserve(PyObject *self, PyObject *size)
{
    kept = malloc(PyLong_AsLong(size) + (Py_TYPE(size) == &PyCode_Type));
    Py_RETURN_NONE;
}

static __attribute__((noinline)) int run_plugin(void)
{
    static PyMethodDef method = {"reserve", reserve, METH_O};

    PyModule_AddObject(PyImport_AddModule("__main__"), "reserve", PyCFunction_New(&method, NULL));
    return PyRun_SimpleString("def plugin():\n    reserve(1000003)\nplugin()") + 1;
}

int main(void)
{
    Py_Initialize();
    return run_plugin() != 1 || Py_FinalizeEx();
}
