"""`wheelfix check`: its output formats, and the rules about loading libraries and modules."""

from pathlib import Path

from gate import chained, holding, needing, plain, tagged
from kit import EXT, GIVES_G, PLAIN, USES_G, cc, lib, rpath, runpath, sh, tool, versioned
from needs import needs

from .inputs import MAIN, module, package, padded, self_contained
from .transcript import scenario


@scenario("check")
def usage(wheelfix):
    """Help"""
    wheelfix("check", "--help")


@scenario("check")
def passes(wheelfix):
    """A wheel that passes"""
    wheelfix("check", plain())


@scenario("check")
def unresolved(wheelfix):
    """unresolved: a library is not in the wheel, in each output format"""
    wheel = needing("libdep.so.1")
    wheelfix("check", wheel)
    wheelfix("check", "--format", "github", wheel)
    wheelfix("check", "--format", "json", wheel)


@scenario("check")
def unresolved_in_wheel(wheelfix):
    """unresolved: a library is in the wheel, but RUNPATH is not inherited"""
    wheelfix("check", tagged(chained(runpath("$ORIGIN/lib"))))


@scenario("check")
def unresolved_requirement(wheelfix):
    """unresolved: a requirement probably provides the library"""
    wheelfix("check", needing("libcore.so", requires=["libcore-cu13"]))


@scenario("check")
def unresolved_interpreter(wheelfix):
    """unresolved: an executable's interpreter exists only on the build host"""
    wheelfix("check", tagged({"demo/tool": cc("tool", MAIN, "-Wl,--dynamic-linker=/opt/conda/lib/ld.so")}))


@scenario("check")
def grouping(wheelfix):
    """Several files have the same problem"""
    library = lib("host/libdep.so.1", GIVES_G)
    extension = lib("ext.so", USES_G, library).read_bytes()
    wheel = tagged({f"demo/{name}.so": extension + name.encode() for name in ("audio", "image", "text", "video")})
    wheelfix("check", wheel)
    Path("baseline.json").write_text(tool("check", "--format", "json", wheel, status=1).stdout)
    wheelfix("check", "--baseline", "baseline.json", wheel)


@scenario("check")
def undefined_symbol(wheelfix):
    """symbol: no library defines a symbol"""
    wheelfix("check", tagged({EXT: module(USES_G, "-Dg=_ZN4demo3runEi")}))


@scenario("check")
def symbol_version(wheelfix):
    """symbol: the library in the wheel is older than the one that was linked"""
    extension = lib("ext.so", USES_G, lib("new/libdep.so.1", GIVES_G, versioned("DEP_2")), rpath("$ORIGIN"))
    old = lib("old/libdep.so.1", GIVES_G, versioned("DEP_1"))
    wheelfix("check", tagged({EXT: extension, "demo/libdep.so.1": old}))


@scenario("check")
def possibly_undefined(wheelfix):
    """symbol: a library that is not available may define a symbol"""
    wheelfix("check", needing("libcuda.so.1", symbol="cudaMalloc"))


@scenario("check")
def elf(wheelfix):
    """elf: a truncated file, and a module that dlopen rejects"""
    wheelfix("check", tagged({EXT: lib("ext.so", PLAIN).read_bytes()[:100]}))
    wheelfix("check", tagged({EXT: module("", "-Wl,-z,nodlopen")}))


@scenario("check")
def execstack(wheelfix):
    """execstack"""
    wheelfix("check", tagged({EXT: lib("ext.so", PLAIN, "-Wl,-z,execstack")}))


@scenario("check")
def static_tls(wheelfix):
    """static-tls"""
    source = "__thread char pool[16384]; int f(void) { return pool[7]; }"
    wheelfix("check", tagged({EXT: module(source, "-ftls-model=initial-exec")}))


@scenario("check")
def sanitizer(wheelfix):
    """sanitizer"""
    wheelfix("check", holding("libasan.so.8"))


@scenario("check")
def module_names(wheelfix):
    """module: a suffix for another Python, one for another platform, and a wrong init function"""
    for name in "ext.cpython-39-x86_64", "ext.cpython-312-aarch64", "other.cpython-312-x86_64":
        wheelfix("check", tagged({f"demo/{name}-linux-gnu.so": module()}, abi="cp312-cp312"))


@scenario("check")
def module_missing(wheelfix):
    """module: the package imports a module that is not in the wheel"""
    wheelfix("check", plain({"demo/__init__.py": b"from ._gpu import run\n"}))


@scenario("check")
def abi3(wheelfix):
    """abi3: a symbol that Python 3.9 does not have, and one that is not in its stable ABI"""
    for symbol in "PyDict_GetItemRef", "PyBuffer_Release":
        wheelfix("check", tagged({"demo/ext.abi3.so": module(USES_G, f"-Dg={symbol}")}, abi="cp39-abi3"))


@scenario("check")
def numpy_abi(wheelfix):
    """numpy-abi"""
    extension = module('const char* name = "numpy.core._multiarray_umath";')
    wheelfix("check", tagged({EXT: extension}, requires=["numpy>=1.21"]))


@scenario("check")
def torch_abi(wheelfix):
    """torch-abi"""
    wheelfix("check", needing("libc10.so", symbol="_ZN3c101gEv", requires=["torch"]))


@scenario("check")
def page_size(wheelfix):
    """page-size"""
    needs("aarch64-linux-gnu-gcc")
    extension = lib("ext.so", PLAIN, "-Wl,-z,max-page-size=4096", compiler="aarch64-linux-gnu-gcc")
    wheelfix("check", tagged({EXT: extension}, platform="manylinux_2_36_aarch64"))


@scenario("check")
def cxx_runtime(wheelfix):
    """cxx-runtime"""
    wheelfix("check", holding("libstdc++.so.6", versioned("GLIBCXX_3.4")))


@scenario("check")
def fast_math(wheelfix):
    """fast-math"""
    wheelfix("check", tagged({EXT: lib("ext.so", PLAIN, sh("gcc", "-print-file-name=crtfastmath.o").strip())}))


@scenario("check")
def build_rpath(wheelfix):
    """rpath, with --strict"""
    wheelfix("check", "--strict", tagged({EXT: lib("ext.so", PLAIN, runpath("/build/lib:lib"))}))


@scenario("check")
def unused(wheelfix):
    """unused"""
    library = padded("libheavy.so.1", 300)
    extension = lib("ext.so", PLAIN, library, rpath("$ORIGIN/../demo.libs"))
    wheelfix("check", tagged({EXT: extension, "demo.libs/libheavy.so.1": library}))


@scenario("check")
def host(wheelfix):
    """host"""
    wheelfix("check", needing("libmpi.so.40", symbol="MPI_Init"))


@scenario("check")
def libpython(wheelfix):
    """libpython"""
    wheelfix("check", needing("libpython3.12.so.1.0", symbol="Py_GetVersion"))


@scenario("check")
def stub(wheelfix):
    """stub"""
    wheel = self_contained()
    tool("--stub", "libdep.so.1", wheel)
    wheelfix("check", wheel)


@scenario("check")
def together(wheelfix):
    """--together: a module was built against another version of a package"""
    extension = module(USES_G, lib("old/libcore.so", GIVES_G), rpath("$ORIGIN/../core"))
    core = tagged({"core/libcore.so": lib("libcore.so", PLAIN)}, name="core", version="2.0")
    wheelfix("check", "--together", core, package(extension, requires=["core", "numpy"]))


@scenario("check")
def import_order(wheelfix):
    """import-order: two wheels contain different libraries with the same SONAME"""
    wheels = []
    for name, symbol in ("speech", "older"), ("vision", "newer"):
        shared = lib("libtensors.so", GIVES_G, f"-Dg={symbol}")
        extension = module(USES_G, f"-Dg={symbol}", shared, runpath("$ORIGIN"))
        wheels.append(package(extension, {f"{name}/libtensors.so": shared}, name))
    wheelfix("check", "--together", *wheels)


@scenario("check")
def driver_not_linked(wheelfix):
    """symbol: a module calls the driver without linking it"""
    wheelfix("check", tagged({EXT: module(USES_G, "-Dg=cuInit")}))


@scenario("check")
def abi_tag_none(wheelfix):
    """module: the ABI tag `none` lets other Pythons, and free-threaded builds, install an extension module"""
    wheelfix("check", tagged({"ext.cpython-312-x86_64-linux-gnu.so": module()}))
    wheelfix("check", tagged({"ext.so": module()}, abi="cp314-none"))


@scenario("check")
def numpy_not_required(wheelfix):
    """requirement: a module uses NumPy's C API"""
    source = """int PyImport_ImportModule(char*);
int f(void) { return PyImport_ImportModule("numpy._core._multiarray_umath"); }"""
    wheelfix("check", tagged({EXT: module(source)}))


@scenario("check")
def same_soname(wheelfix):
    """import-order: a package of `--with` has another library with the same SONAME"""
    other = tagged({"other/libdep.so": lib("other/libdep.so", PLAIN)}, name="other")
    wheelfix("check", "--with", other, holding("libdep.so"))
