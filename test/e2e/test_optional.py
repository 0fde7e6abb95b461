"""`--optional`: a wheel loads without the library, and nothing changes where the library is installed."""

import json
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from kit import (
    EXT,
    GIVES_G,
    MANYLINUX,
    USES_G,
    bundle,
    call,
    cc,
    dynamic,
    hide,
    install,
    lib,
    pack,
    refusal,
    requirements,
    rpath,
    runpath,
    sound,
    tool,
    versioned,
)
from needs import needs
from products import require_true_records
from pythons import environment, extension

DRIVER, FFT = "libcuda.so.1", "libcufft.so.12"
USES_DRIVER = "int cuInit(unsigned); int f(void) { return cuInit(0); }"
USES_FFT = "int cufftCreate(void); int f(void) { return cufftCreate(); }"
LINUX = 'platform_system == "Linux"'


def driver(compiler="gcc"):
    return lib(f"driver/{DRIVER}", "int cuInit(unsigned flags) { return 42; }", compiler=compiler)


def fft():
    return lib(f"vendor/{FFT}", "int cufftCreate(void) { return 42; }", versioned("libcufft.so.12"))


def found_in(directory):
    return {"LD_LIBRARY_PATH": str(Path(directory).resolve())}


def optional(wheel, *libraries, **options):
    tool(*(word for library in libraries for word in ("--optional", library)), wheel, **options)
    return wheel


def findings(*arguments, status=0):
    return json.loads(tool("check", "--format", "json", *arguments, status=status).stdout)["wheels"][0]["findings"]


@pytest.mark.parametrize("flags", [[], ["-fno-plt", "-Wl,-z,now"], [runpath("$ORIGIN/elsewhere")]])
def test_the_driver_is_used_only_where_it_is_installed(flags):
    wheel = pack({EXT: lib("ext.so", USES_DRIVER, driver(), *flags)}, MANYLINUX)
    once = optional(wheel, "libcuda.so*").read_bytes()
    assert optional(wheel, "libcuda.so*").read_bytes() == once
    site = install(wheel)
    assert (call(site / EXT), call(site / EXT, env=found_in("driver"))) == (100, 42)
    assert findings("--strict", "--driver", "none", wheel) == []


CALLS_EVERY_KIND = r"""#include <stdio.h>
int cuInit(unsigned), cuGetErrorName(int, const char**), cudnnCreate(void), cudnnSomethingNew(void);
long cuFileRead(void); const char* cudnnGetErrorString(int); void cudnnGetLastErrorString(char*, long), other(void);
int main(int count) {
  const char* name = 0; char buffer[] = "old";
  int stored = cuGetErrorName(100, &name) + cuGetErrorName(100, 0);
  cudnnGetLastErrorString(buffer, 0), printf("%s ", buffer), cudnnGetLastErrorString(buffer, 4);
  int first = cudnnCreate();
  printf("%d %d %s %d %d %ld [%s] %.28s\n", cuInit(0), stored, name, first, cudnnSomethingNew(), cuFileRead(), buffer,
         cudnnGetErrorString(1));
  fflush(stdout);
  if (count > 1) other();
}"""


@pytest.mark.parametrize(
    ("compiler", "runner"),
    [
        ("gcc", ["/lib64/ld-linux-x86-64.so.2", "--inhibit-cache"]),
        ("aarch64-linux-gnu-gcc", ["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu"]),
    ],
)
def test_each_kind_of_function_responds_on_each_architecture(compiler, runner):
    needs(compiler, runner[0])
    names = {
        DRIVER: ["cuInit", "cuGetErrorName"],
        "libcufile.so.0": ["cuFileRead"],
        "libcudnn.so.9": [
            "cudnnCreate",
            "cudnnSomethingNew",
            "cudnnGetErrorString",
            "cudnnGetLastErrorString",
            "other",
        ],
    }
    libraries = [
        lib(f"host/{name}", "".join(f"int {it}(void) {{ return 0; }}" for it in functions), compiler=compiler)
        for name, functions in names.items()
    ]
    wheel = pack(
        {"demo/run": cc("run", CALLS_EVERY_KIND, *libraries, compiler=compiler)},
        "linux_aarch64" if "aarch64" in compiler else "linux_x86_64",
    )
    program = install(optional(wheel, *names, env=found_in("host"))) / "demo/run"
    done = subprocess.run([*runner, program], text=True, capture_output=True, check=True)
    assert done.stdout == "old 100 0 CUDA_ERROR_NO_DEVICE 1001 1001 -5001 [] CUDNN_STATUS_NOT_INITIALIZED\n"
    assert [line.split()[1] for line in sorted(done.stderr.splitlines())] == ["cuFileRead", "cudnnCreate"]
    done = subprocess.run(
        ["sh", "-c", 'ulimit -c 0; exec "$@"', "sh", *runner, program, "x"], text=True, capture_output=True
    )
    assert done.returncode == -signal.SIGABRT and "wheelfix: other " in done.stderr


def test_the_drivers_shim_does_not_capture_another_librarys_functions():
    cufile = lib("host/libcufile.so.0", "int cuFileRead(void) { return 42; }")
    wheel = pack({EXT: lib("ext.so", "int cuFileRead(void); int f(void) { return cuFileRead(); }", driver(), cufile)})
    assert call(install(optional(wheel, DRIVER)) / EXT, env=found_in("host")) == 42


def test_a_file_that_does_not_list_the_library_still_finds_it_by_the_others_path():
    core = lib("libcore.so", GIVES_G, driver(), runpath("$ORIGIN/driver"))
    wheel = pack({EXT: lib("ext.so", USES_DRIVER, core, runpath("$ORIGIN")), "demo/libcore.so": core})
    site = install(optional(wheel, DRIVER))
    assert call(site / EXT) == 100
    shutil.copytree("driver", site / "demo/driver")
    assert call(site / EXT) == 42


@pytest.mark.parametrize(
    ("library", "source", "user", "named"),
    [
        ("libx.so.1", "int size = 42;", "extern int size; int f(void) { return size; }", "size"),
        ("libx.so.1", "__thread int local = 42;", "extern __thread int local; int f(void) { return local; }", "local"),
        (
            "libcudart.so.13",
            "int __cudaRegisterFatBinary(void) { return 0; }",
            "int __cudaRegisterFatBinary(void); int f(void) { return __cudaRegisterFatBinary(); }",
            "__cudaRegisterFatBinary",
        ),
    ],
)
def test_what_no_shim_can_replace_is_refused(library, source, user, named):
    wheel = pack({EXT: lib("ext.so", user, lib(f"host/{library}", source, versioned("V_1")))})
    assert f"`{named}`" in refusal("--optional", library, wheel)


def test_an_unknown_library_must_be_available_to_attribute_its_symbols():
    wheel = pack({EXT: lib("ext.so", USES_G, lib("host/libx.so.1", GIVES_G))})
    assert "LD_LIBRARY_PATH" in refusal("--optional", "libx.so.1", wheel)
    assert "libunused.so" in refusal("--optional", "libunused.so", wheel)
    assert call(install(optional(wheel, "libx.so.1", env=found_in("host"))) / EXT, env=found_in("host")) == 42


def test_a_symbol_of_the_librarys_own_dependency_is_refused():
    middle = lib("host/libx.so.1", "int x(void) { return 0; }", lib("host/libdeep.so.1", GIVES_G))
    wheel = pack({EXT: lib("ext.so", USES_G, middle)})
    assert "--add-needed libdeep.so.1" in refusal("--optional", "libx.so.1", wheel, env=found_in("host"))


def test_a_vendor_file_that_needs_the_library_is_neither_edited_nor_ignored():
    solver = lib("libcusolver.so.12", GIVES_G, fft())
    wheel = pack({EXT: lib("ext.so", USES_G, solver, fft(), rpath("$ORIGIN")), "demo/libcusolver.so.12": solver})
    assert "--optional libcusolver.so.12" in refusal("--optional", FFT, wheel)
    assert sound(optional(wheel, FFT, "libcusolver.so.12"))["demo/libcusolver.so.12"] == solver.read_bytes()


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("nvidia-cufft==12.0.0.61", ['nvidia-cufft==12.0.0.61; extra == "cufft"']),
        (
            f"cuda-toolkit[cublas,cufft]==13.0.2; {LINUX}",
            [f"cuda-toolkit[cublas]==13.0.2; {LINUX}", f'cuda-toolkit[cufft]==13.0.2; {LINUX} and extra == "cufft"'],
        ),
        (
            f'nvidia-cufft; {LINUX} or os_name == "x"',
            [f'nvidia-cufft; ({LINUX} or os_name == "x") and extra == "cufft"'],
        ),
        ('nvidia-cufft; extra == "fft"', ['nvidia-cufft; extra == "fft"']),
    ],
)
def test_the_requirement_moves_to_an_extra(before, after):
    wheel = optional(pack({EXT: lib("ext.so", USES_FFT, fft())}, MANYLINUX, requires=[before]), FFT)
    assert requirements(wheel) == after
    extra = after[-1].split('"')[-2]
    assert any(f"demo[{extra}]".encode() in data for name, data in sound(wheel).items() if "libwheelfix" in name)


def test_a_requirement_stays_if_another_of_its_libraries_is_needed():
    blas, light = (lib(f"vendor/{name}.so.13", GIVES_G, versioned("V")) for name in ("libcublas", "libcublasLt"))
    wheel = pack(
        {EXT: lib("ext.so", USES_G, blas, light, rpath("$ORIGIN/../nvidia/cu13/lib"))},
        MANYLINUX,
        requires=["nvidia-cublas"],
    )
    assert requirements(optional(wheel, "libcublasLt.so.13")) == ["nvidia-cublas"]


def test_bundle_leaves_the_library_out_or_links_it_as_an_extra():
    wheel = pack({EXT: lib("ext.so", USES_FFT, fft())})
    plain = bundle(wheel, "--optional", FFT, source="vendor")
    assert not [name for name in sound(plain) if name.endswith(FFT)] and call(install(plain) / EXT) == 7
    linked = bundle(wheel, "--optional", FFT, "--link", "nvidia", "--cuda", "13", source="vendor", out="linked")
    assert requirements(linked) and all(line.endswith('extra == "cufft"') for line in requirements(linked))
    again = bundle(linked, source="vendor", out="again")
    provider = pack({f"nvidia/cu13/lib/{FFT}": fft()}, MANYLINUX, "nvidia_cufft")
    hide("vendor")
    assert call(install(again, site="without") / EXT) == 7
    assert call(install(again, provider, site="with") / EXT) == 42


def test_a_directory_gets_the_shim_in_its_record():
    site = install(pack({EXT: lib("ext.so", USES_DRIVER, driver())}, MANYLINUX))
    Path("pyproject.toml").write_text(f'[tool.wheelfix]\noptional = ["{DRIVER}"]\n')
    tool("edit", "--config", "pyproject.toml", site)
    (shim,) = [name for name in dynamic(site / EXT, "NEEDED") if "wheelfix" in name]
    assert call(site / EXT) == 100 and f"demo/{shim},sha256=" in (site / "demo-1.0.dist-info/RECORD").read_text()
    require_true_records(site)


def test_show_and_tree_list_the_optional_library():
    wheel = optional(pack({EXT: lib("ext.so", USES_DRIVER, driver())}, MANYLINUX), DRIVER)
    assert json.loads(tool("show", "--format", "json", wheel).stdout)["optional"] == [DRIVER]
    assert f"{DRIVER} (optional)" in tool("tree", wheel).stdout


@pytest.mark.parametrize(
    ("init", "status"), [("from . import ext", 1), ("", 1), ("try: from . import ext\nexcept ImportError: pass", 0)]
)
def test_check_can_require_an_import_without_the_driver(init, status):
    wheel = pack({"demo/__init__.py": init.encode(), EXT: extension("ext.so", USES_DRIVER, driver())}, MANYLINUX)
    assert findings(wheel) == []
    (finding,) = findings("--driver", "none", wheel, status=status)
    assert finding["rule"] == "driver" and f"--optional {DRIVER}" in finding["hint"]


def test_unused_names_a_file_that_links_the_driver_for_nothing():
    (finding,) = findings("--strict", pack({EXT: lib("ext.so", GIVES_G, driver())}, MANYLINUX))
    assert (finding["rule"], finding["file"], finding["subjects"]) == ("unused", EXT, [DRIVER])


def test_doctor_reports_an_import_that_needs_the_missing_driver():
    prefix = environment(
        pack({"demo/__init__.py": b"from . import ext", EXT: extension("ext.so", USES_DRIVER, driver())}, MANYLINUX)
    )
    assert "note[driver]" in tool("doctor", "--strict", prefix).stdout
    assert DRIVER not in tool("doctor", prefix, env=found_in("driver")).stdout


def test_doctor_warns_when_the_systems_copy_replaces_an_optional_library():
    library = lib("vendor/libcusparseLt.so.0", GIVES_G, versioned("V_1"))
    files = {"demo/__init__.py": b"from . import ext", EXT: extension("ext.so", USES_G, library)}
    prefix = environment(optional(pack(files, MANYLINUX, requires=["nvidia-cusparselt-cu13"]), library.name))
    assert "warning" not in tool("doctor", prefix).stdout
    assert "demo[cusparselt]==1.0" in tool("doctor", prefix, env=found_in("vendor")).stdout


def test_a_stub_that_ac9ed36_wrote_is_still_recognised():
    stored = Path(__file__).parents[2] / "testdata/stored/stub-ac9ed36.so"
    wheel = pack({"demo/libx.so": stored}, MANYLINUX)
    assert json.loads(tool("show", "--format", "json", wheel).stdout)["stubs"] == ["demo/libx.so"]
    tool("--stub", "libx.so", wheel)
    assert sound(wheel)["demo/libx.so"] == stored.read_bytes()


def test_a_symbol_that_another_package_provides_does_not_prevent_the_edit():
    source = USES_DRIVER + "int from_torch(void); int other(void) { return from_torch(); }"
    wheel = optional(pack({EXT: lib("ext.so", source, driver())}, MANYLINUX), DRIVER)
    assert DRIVER not in dynamic(install(wheel) / EXT, "NEEDED")


def test_a_public_module_that_only_other_modules_import_is_a_warning():
    files = {
        "demo/__init__.py": b"",
        "demo/a.py": b"x = 1",
        "demo/b.py": b"x = 1",
        "demo/tool.py": b"import demo.ext\n",
        EXT: extension("ext.so", USES_DRIVER, driver()),
    }
    (finding,) = findings("--driver", "none", pack(files, MANYLINUX))
    assert (finding["rule"], finding["severity"]) == ("driver", "warning")
