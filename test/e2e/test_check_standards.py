"""What installers and PyPI reject, packages that cannot be imported, and Python 3.15."""

import subprocess
import sys
from pathlib import Path

import pytest
from gate import fails, findings, passes, plain, replace_in, tagged, unpack, warns
from kit import GIVES_G, INFO, PLAIN, USES_G, lib, pack, rpath
from packaging.metadata import Metadata
from pythons import CP, extension, import_error

METADATA = f"{INFO}/METADATA"
SCRIPTS = "[console_scripts]\n"


def installers_accept(wheel):
    commands = [[sys.executable, "-m", "pip", "install"], ["uv", "pip", "install", "--no-cache", "-p", sys.executable]]
    return all(
        subprocess.run([*it, "--no-index", "--target", f"target{n}", wheel], capture_output=True).returncode == 0
        for n, it in enumerate(commands)
    )


@pytest.mark.parametrize(
    "text",
    [
        SCRIPTS + "demo = demo.cli:main\r\n\r\n# a comment\r\n[plugins]\r\nOne Two = demo\r\n",
        SCRIPTS + "demo = demo.cli\n",
        SCRIPTS + "demo = demo-cli:main\n",
        SCRIPTS + "demo = demo:main()\n",
        SCRIPTS + "../demo = demo:main\n",
        SCRIPTS + "demo = demo:one\ndemo = demo:two\n",
        SCRIPTS + "demo\n",
        "demo = demo:main\n",
        "\ufeff" + SCRIPTS + "demo = demo:main\n",
    ],
)
def test_entry_points_fail_where_an_installer_rejects_them(text):
    wheel = plain({f"{INFO}/entry_points.txt": text.encode()})
    if installers_accept(wheel):
        passes(wheel)
    else:
        assert "entry_points.txt" in fails("metadata", wheel)


@pytest.mark.parametrize("member", ["METADATA", "WHEEL"])
def test_a_byte_order_mark(member):
    start = b"Metadata-Version" if member == "METADATA" else b"Wheel-Version"
    wheel = replace_in(plain(), f"{INFO}/{member}", start, b"\xef\xbb\xbf" + start)
    assert not installers_accept(wheel)
    assert fails("metadata", wheel).subjects == ["byte-order-mark"]


@pytest.mark.parametrize(
    "start",
    [
        "",
        "Metadata-Version: 2.0\n",
        "Metadata-Version: 3.0\n",
        "Metadata-Version: 2.1\nRequires-Python: >=3.9, <4\n",
        "Metadata-Version: 2.1\nRequires-Python: >=3.9 <4\n",
        "Metadata-Version: 2.1\nRequires-Python: >=3.6.*\n",
        "Metadata-Version: 2.1\nLicense-Expression: MIT\n",
        "Metadata-Version: 2.4\nlicense-expression: MIT\n",
        "Metadata-Version: 1.1\nRequires-Dist: other\n",
        "Metadata-Version: 2.1\nSummary: one\nSummary: two\n",
        "Metadata-Version: 2.1\nColour: blue\n",
    ],
)
def test_metadata_fails_where_packaging_rejects_it(start):
    wheel = replace_in(plain(), METADATA, b"Metadata-Version: 2.1\n", start.encode())
    try:
        Metadata.from_email(start + "Name: demo\nVersion: 1.0\n")
    except ExceptionGroup:
        fails("metadata", wheel)
    else:
        passes(wheel)


def test_a_later_metadata_version_is_not_checked():
    assert warns("metadata", plain(metadata_version="2.19")).subjects == ["newer-metadata-version"]


@pytest.mark.parametrize(
    "init",
    [
        "from ._gpu import *",
        "import demo._gpu",
        "from . import _gpu\nprint(_gpu.name)",
        "from .sub import deep",
        "try:\n  from ._gpu import *\nexcept ImportError:\n  pass",
        "def later():\n  from . import _gpu",
        "_gpu = 1\nfrom . import _gpu",
        "from .names import *\nfrom . import gpu",
        "from .names import gpu\nfrom . import gpu",
        "from . import data",
        "import sys, os\nsys.modules['demo._gpu'] = os\nimport demo._gpu",
        "import os.path",
    ],
)
def test_a_module_that_is_left_out_fails_where_the_import_does(init):
    files = {"__init__.py": init, "names.py": "gpu = 1", "sub/deep.py": "import demo.gone", "data/a.txt": ""}
    files["sub/__init__.py"] = ""
    wheel = plain({f"demo/{name}": text.encode() for name, text in files.items()})
    if import_error(unpack(wheel), "import demo"):
        assert fails("module", wheel).subjects == ["demo.gone" if "deep" in init else "demo._gpu"]
    else:
        passes(wheel)


def test_a_requirement_may_install_the_module():
    wheel = plain({"demo/__init__.py": b"import demo._gpu"}, requires=["demo-kernels"])
    kernels = pack({"demo/_gpu.py": b""}, "any", "demo_kernels")
    assert not import_error(unpack(wheel, kernels), "import demo")
    passes(wheel)
    passes("--with", kernels, wheel)
    fails("module", "--with", pack({"other.py": b""}, "any", "demo_kernels", version="2.0"), wheel)


def test_a_build_for_numpy_1_must_not_allow_numpy_2():
    old = 'const char* name = "numpy.core._multiarray_umath";'
    files = {"demo/ext.so": extension("ext.so", old)}
    assert "numpy>=1.21" in fails("numpy-abi", tagged(files, requires=["numpy>=1.21"]))
    passes(tagged(files, requires=["numpy>=1.21,<2"]))
    passes(tagged(files, requires=["numpy"], abi="cp38-cp38"))
    both = old + 'const char* newer = "numpy._core._multiarray_umath";'
    passes(tagged({"demo/ext.so": extension("ext.so", both)}, requires=["numpy"]))


def test_a_musl_build_under_a_plain_tag():
    musl = lib("alpine/libc.musl-x86_64.so.1", GIVES_G, "-nostdlib")
    assert "musl" in fails("tag", pack({"demo/ext.so": lib("ext.so", PLAIN, "-nostdlib", musl)})).subjects


@pytest.mark.parametrize(
    ("suffix", "function", "abi", "imports"),
    [
        ("abi3-x86_64-linux-gnu", "PyInit", f"{CP}-abi3", False),
        ("abi3-x86_64-linux-gnu", "PyInit", "cp315-abi3", True),
        ("abi3", "PyModExport", f"{CP}-abi3", False),
        ("abi3", "PyModExport", "cp315-abi3", True),
        ("abi3", "PyModExport", "cp315-abi3t", False),
        ("abi3t", "PyModExport", "cp315-abi3t", True),
        ("abi3t", "PyModExport", "cp315-cp315t", True),
        ("abi3t", "PyModExport", "cp315-cp315", True),
        ("abi3t", "PyInit", f"{CP}-{CP}", False),
    ],
)
def test_the_suffixes_and_the_hook_of_python_3_15(suffix, function, abi, imports):
    source = f"void* {function}_ext(void) {{ return 0; }}"
    wheel = tagged({f"demo/ext.{suffix}.so": lib("ext.so", source)}, abi=abi)
    if abi.startswith(CP):
        error = import_error(unpack(wheel), "import demo.ext")
        assert "No module named" in error or "does not define module export function" in error
    if imports:
        passes(wheel)
    else:
        fails("module", wheel)


def test_a_requirement_for_other_pythons_provides_nothing():
    runtime = lib("host/libcudart.so.13", GIVES_G)
    files = {"demo/ext.so": lib("ext.so", USES_G, "-Dg=cudaFree", runtime, rpath("$ORIGIN/../nvidia/cu13/lib"))}
    requires = ["nvidia-cuda-runtime; python_version < '3.10'"]
    passes(tagged(files, requires=requires, abi="cp39-cp39"))
    fails("unresolved", tagged(files, requires=requires, abi="cp310-cp310"))


@pytest.mark.parametrize("directory", ["plugins", "backends"])
def test_plugins_that_are_loaded_from_a_directory_can_depend_on_each_other(directory):
    base = lib("liba.so", GIVES_G)
    files = {f"demo/{directory}/liba.so": base, f"demo/{directory}/libb.so": lib("libb.so", USES_G, base)}
    init = f"import ctypes, glob\nfor it in sorted(glob.glob(__file__[:-11] + '{directory}/*')): ctypes.CDLL(it)\n"
    wheel = tagged(files | {"demo/__init__.py": init.encode()})
    assert not import_error(unpack(wheel), "import demo")
    passes(wheel)
    if directory != "plugins":
        fails("unresolved", tagged(files))


def test_plugins_for_a_package_that_is_not_required():
    engine = lib("libengine.so", GIVES_G)
    init = """import ctypes, glob
top = __file__[:-11]
for it in [top + 'libengine.so', *glob.glob(top + 'plugins/*')]: ctypes.CDLL(it)
"""
    host = tagged({"engine/__init__.py": init.encode(), "engine/libengine.so": engine}, name="engine")
    plugin = tagged({"engine/plugins/libgpu.so": lib("libgpu.so", USES_G, engine)}, name="engine_gpu")
    assert not import_error(unpack(host, plugin), "import engine")
    text = warns("unresolved", plugin)
    assert text.subjects == ["libengine.so"] and "`engine`" in text
    passes("--with", host, plugin)


@pytest.mark.parametrize(
    ("member", "content", "severity"),
    [
        ("demo/a.py", b"import ctypes\nctypes.CDLL('libcuda.so')", "note"),
        ("demo/a.py", b"NAMES = 'libcuda.so', 'libcuda.so.1'", None),
        ("demo/a.so", 'const char* name = "libnvidia-ml.so";', "note"),
        ("demo/a.so", 'const char* names[] = {"libnvidia-ml.so", "libnvidia-ml.so.1"};', None),
    ],
)
def test_a_driver_that_is_opened_by_its_unversioned_name(member, content, severity):
    wheel = plain({member: content if isinstance(content, bytes) else lib("a.so", content)})
    assert [it["severity"] for it in findings(wheel, status=0)] == ([severity] if severity else [])


def test_a_link_that_repacking_turned_into_text():
    wheel = plain({"demo/libplug.so.1": lib("libplug.so.1", GIVES_G), "demo/libplug.so": b"libplug.so.1"})
    assert "too short" in import_error(unpack(wheel), "import ctypes; ctypes.CDLL('site/demo/libplug.so')")
    text = fails("symlink", wheel)
    assert (text.files, text.subjects) == (["demo/libplug.so"], ["flattened-symlink"])


def test_openssls_configuration_has_no_effect():
    Path("fips.cnf").write_text("openssl_conf = i\n[i]\nalg_section = a\n[a]\ndefault_properties = fips=yes\n")
    passes(plain(), env={"OPENSSL_CONF": str(Path("fips.cnf").resolve())})
