"""`--link` and `--preload`: depending on libraries in other wheels."""

import os
import sys
from pathlib import Path

import pytest
from kit import (
    EXT,
    GIVES_G,
    MANYLINUX,
    PLAIN,
    USES_G,
    bundle,
    call,
    cc,
    dynamic,
    errors,
    hide,
    install,
    lib,
    pack,
    python,
    refusal,
    requirements,
    rpath,
    runpath,
    sh,
    sound,
    tool,
)
from needs import needs
from packaging.requirements import Requirement
from pythons import environment, extension, site_of
from stock import (
    G_USES_H,
    GIVES_H,
    bundle_warnings,
    bundled,
    named,
    needing,
    opens,
    refused_for,
    remarks,
    shipped,
    warnings_of,
)


def required(wheel):
    return {it.name: it for it in map(Requirement, requirements(wheel))}


def provider(name, directory, *libraries):
    return pack({f"{directory}/{it}": Path("host", it) for it in libraries}, MANYLINUX, name)


def paths(wheel):
    return dynamic(install(wheel) / EXT, "RPATH")[0].split(":")


def test_wheels_give_their_layout_and_a_bounded_requirement():
    wheel = needing("libcublas.so.13", "libnccl.so.2")
    blas = provider("nvidia_cublas", "nvidia/cu13/lib", "libcublas.so.13")
    nccl = provider("Nvidia_NCCL_cu13", "nvidia/nccl/lib", "libnccl.so.2")
    result = bundle(wheel, "--link", blas, "--link", nccl)
    hide("host")
    assert set(required(result)) == {"nvidia-cublas", "nvidia-nccl-cu13"}
    for it in required(result).values():
        assert list(it.specifier.filter(["0.9", "1.0", "1.7", "2.0"])) == ["1.0", "1.7"]
        assert not it.marker.evaluate({"platform_system": "Windows"}) and it.marker.evaluate()
    assert bundled(result) == [] and call(install(result, blas, nccl) / EXT) == 42
    tool("check", "--with", blas, "--with", nccl, result)


def test_an_installed_distribution():
    wheel = needing("libarrow.so.17")
    arrow = provider("py_arrow", "arrow/lib", "libarrow.so.17")
    assert "py-arrow" in refusal("bundle", "--link", "py-arrow", wheel)
    result = bundle(wheel, "--link", "Py.Arrow", env={"PYTHONPATH": str(install(arrow, site="build"))})
    hide("host", "build")
    assert set(required(result)) == {"py-arrow"} and call(install(result, arrow) / EXT) == 42


@pytest.mark.parametrize("flag", ["--link", "--from"])
def test_a_wheel_may_hold_the_library_under_another_name_than_its_soname(flag):
    wheel = needing("libdep.so.1")
    other = pack({"other/libdep.so.1.2": Path("host/libdep.so.1")}, MANYLINUX, "other")
    hide("host")
    result = bundle(wheel, flag, other, source=".")
    assert len(bundled(result)) == (flag == "--from") and call(install(result, other) / EXT) == 42


def test_dropped_copies_are_removed_from_the_sbom():
    result = bundle(bundle(needing("libcudart.so.12"), out="bundled"), "--link", "nvidia")
    assert not any(b"libcudart" in data for name, data in sound(result).items() if "/sboms/" in name)


def test_an_unused_link_warns_and_adds_no_requirement():
    wheel = needing("libdep.so.1")
    lib("host/libidle.so", GIVES_H)
    idle = provider("idle", "idle", "libidle.so")
    result, found = bundle_warnings(wheel, "--link", idle)
    assert required(result) == {} and f"--link {idle}" in named(found, "warning", "unmatched")


@pytest.mark.parametrize(
    ("blas", "curand", "directory"),
    [
        ("libcublas.so.11", "nvidia-curand-cu11", "curand"),
        ("libcublas.so.12", "nvidia-curand-cu12", "curand"),
        ("libcublas.so.13", "nvidia-curand", "cu13"),
    ],
)
def test_the_cuda_version_follows_from_all_dependencies_together(blas, curand, directory):
    wheel = needing("libcurand.so.10", blas)
    hide("host")
    result = bundle(wheel, "--link", "nvidia", source=".")
    assert f"$ORIGIN/../nvidia/{directory}/lib" in paths(result)
    assert {it.operator for it in required(result)[curand].specifier} == {">=", "<"}
    tool("check", result)


def test_an_ambiguous_cuda_version_must_be_specified():
    wheel = needing("libnccl.so.2")
    assert "--cuda" in refusal("bundle", "--link", "nvidia", wheel)
    assert set(required(bundle(wheel, "--link", "nvidia", "--cuda", "12"))) == {"nvidia-nccl-cu12"}
    assert set(required(bundle(wheel, "--link", "nvidia-nccl-cu13", out="named"))) == {"nvidia-nccl-cu13"}


def test_contradictions_are_refused():
    assert "--cuda 13" in refusal("bundle", "--link", "nvidia", "--cuda", "13", needing("libcublas.so.12"))
    message = refusal("bundle", "--link", "nvidia", needing("libcublas.so.12", "libcudart.so.13"))
    assert "libcublas.so.12" in message and "libcudart.so.13" in message


@pytest.mark.parametrize("existing", ["NVIDIA_NCCL_cu12==2.20.5", "nvidia-nccl-cu12; sys_platform == 'linux'"])
def test_an_existing_requirement_is_kept_and_decides_the_version(existing):
    assert requirements(bundle(needing("libnccl.so.2", requires=[existing]), "--link", "nvidia")) == [existing]


def test_a_requirement_for_another_system_does_not_count():
    wheel = needing("libcudart.so.12", requires=["nvidia-cuda-runtime-cu12; sys_platform == 'win32'"])
    assert any(Requirement(it).marker.evaluate() for it in requirements(bundle(wheel, "--link", "nvidia")))


def test_an_extra_of_the_toolkit_counts_as_a_requirement():
    wheel = needing("libcublas.so.13", "libcurand.so.10", requires=["cuda-toolkit[cublas]==13.0.2"])
    names = set(required(bundle(wheel, "--link", "nvidia")))
    assert "nvidia-curand" in names and "nvidia-cublas" not in names


def test_tensorrt_is_user_provided_unless_it_is_named():
    wheel = needing("libnvinfer.so.10", "libcudart.so.12")
    result, message = remarks(wheel, "--link", "nvidia")
    assert set(required(result)) == {"nvidia-cuda-runtime-cu12"} and bundled(result) == []
    assert "--link tensorrt" in message
    assert "tensorrt-cu12-libs" in required(bundle(wheel, "--link", "nvidia", "--link", "tensorrt", out="both"))


@pytest.mark.parametrize("name", ["libcudart.so.12", "libcudart-1a2b3c4d.so.12"])
def test_copies_that_the_wheel_holds_are_dropped(name):
    copy = lib(name, GIVES_G)
    wheel = pack({EXT: lib("ext.so", USES_G, copy, rpath("$ORIGIN/../demo.libs")), f"demo.libs/{name}": copy})
    result = bundle(wheel, "--link", "nvidia", source=".")
    lib("site/nvidia/cuda_runtime/lib/libcudart.so.12", GIVES_G)
    assert bundled(result) == [] and call(install(result) / EXT) == 42


def test_a_linked_librarys_dependencies_get_direct_dt_needed_entries():
    inner = lib("host/libnvJitLink.so.12", GIVES_H)
    lib("decoy/libnvJitLink.so.12", "int h(void) { return -1; }")
    sparse = lib("host/libcusparse.so.12", G_USES_H, inner, runpath("$ORIGIN/../../nvjitlink/lib"))
    wheels = [provider("a", "nvidia/cusparse/lib", sparse.name), provider("b", "nvidia/nvjitlink/lib", inner.name)]
    result = bundle(pack({EXT: lib("ext.so", USES_G, sparse)}), "--link", wheels[0], "--link", wheels[1])
    hide("host")
    assert set(required(result)) == {"a", "b"}
    assert call(install(result, *wheels) / EXT, env={"LD_LIBRARY_PATH": os.path.abspath("decoy")}) == 42


def test_a_bundled_library_finds_a_linked_one():
    magma = lib("host/libmagma.so", G_USES_H, lib("host/libcudart.so.12", GIVES_H))
    lib("site/nvidia/cuda_runtime/lib/libcudart.so.12", GIVES_H)
    site = shipped(pack({EXT: lib("ext.so", USES_G, magma)}), "--link", "nvidia")
    assert call(site / EXT) == call(next(site.rglob("libmagma*")), "g") == 42


def test_include_links_a_library_that_is_opened_by_name():
    lib("site/nvidia/cuda_runtime/lib/libcudart.so.12", GIVES_G)
    wheel = pack({EXT: lib("ext.so", opens("f", "libcudart.so.12", "g"))})
    result = bundle(wheel, "--link", "nvidia", "--include", "libcudart.so.12", source=".")
    assert set(required(result)) == {"nvidia-cuda-runtime-cu12"} and call(install(result) / EXT) == 42


def test_linking_again_changes_nothing():
    once = bundle(needing("libcusparse.so.12", "libcublas.so.12"), "--link", "nvidia")
    assert bundle(once, "--link", "nvidia", out="again").read_bytes() == once.read_bytes()


def test_a_torch_extension_never_gets_a_second_torch():
    result = bundle(needing("libtorch_cpu.so", "libc10.so", requires=["torch>=2.4"]))
    assert (
        bundled(result) == [] and requirements(result) == ["torch>=2.4"] and paths(result) == ["$ORIGIN/../torch/lib"]
    )
    tool("check", result)


def test_torch_is_bounded_to_its_minor_version():
    wheel = needing("libc10.so")
    assert "torch" in named(bundle_warnings(wheel, "-w", "unknown")[1], "warning", "requirement")
    result = bundle(wheel, "--link", provider("torch", "torch/lib", "libc10.so"))
    assert list(required(result)["torch"].specifier.filter(["1.0", "1.0.1", "1.1"])) == ["1.0", "1.0.1"]


def test_torchs_libraries_are_not_linked_when_the_wheel_holds_them():
    needing("libc10.so")
    result = bundle(pack({EXT: Path("ext.so"), "demo/lib/libc10.so": Path("host/libc10.so")}))
    hide("host")
    assert required(result) == {} and call(install(result) / EXT) == 42


OPENS = 'import ctypes; fft = ctypes.CDLL("libcufft.so.12")'
PREAMBLES = {
    "nothing": "",
    "docstring": '"""Docs."""\n',
    "everything": '# coding: utf-8\n\nr"""Docs.\n\nimport x\n"""\nfrom __future__ import (\n annotations,\n)\n',
    "crlf": '\ufeff"Docs."\r\nfrom __future__ import \\\r\n annotations\r\n',
    "one line": '"""Docs."""; ',
    "parenthesised": '(\n"Docs."\n)\nfrom __future__ import annotations\n',
}


@pytest.mark.parametrize("preamble", PREAMBLES)
def test_preload_supports_a_library_that_python_opens_by_name(preamble):
    lib("host/libcufft.so.12", GIVES_G)
    wheel = pack({EXT: lib("ext.so", PLAIN), "demo/__init__.py": (PREAMBLES[preamble] + OPENS).encode()})
    site = shipped(wheel, "--include", "libcufft.so.12", "--preload")
    docs = "None" if preamble == "nothing" else "Docs."
    assert python(site, "import demo; print(demo.fft.g(), str(demo.__doc__)[:5])") == f"42 {docs}"


def test_preload_supports_an_installation_split_over_directories():
    needing("libcudart.so.12")
    init = b"import ctypes\next = ctypes.CDLL(__path__[0] + '/ext.so')\n"
    result = bundle(pack({EXT: Path("ext.so"), "demo/__init__.py": init}), "--link", "nvidia", "--preload")
    other = install(provider("rt", "nvidia/cuda_runtime/lib", "libcudart.so.12"), site="other")
    hide("host")
    assert python(f"{install(result)}:{other}", "import demo; print(demo.ext.f())") == "42"


def test_preload_in_a_namespace_package_and_twice():
    lib("host/libplug.so", GIVES_G)
    init = b'import ctypes\nplug = ctypes.CDLL("libplug.so")\n'
    wheel = pack({"ns/pkg/ext.so": lib("ext.so", PLAIN), "ns/pkg/__init__.py": init, "ns/pkg/sub/__init__.py": b""})
    once = bundle(wheel, "--include", "libplug.so", "--preload", out="once")
    assert sound(once)["ns/pkg/sub/__init__.py"] == b""
    site = shipped(once, "--include", "libplug.so", "--preload")
    assert python(site, "import ns.pkg; print(ns.pkg.plug.g())") == "42"


def test_preload_needs_a_package():
    assert "__init__.py" in refusal("bundle", "--from", "host", "--preload", needing("libdep.so"))


def test_a_requirement_that_excludes_the_linked_release_is_refused():
    ext = lib("ext.so", USES_G, lib("gone/libcudart.so.13", GIVES_G))
    command = ("bundle", "--link", "nvidia", pack({EXT: ext}, requires=["nvidia-cuda-runtime<13"]))
    conflict = {"nvidia-cuda-runtime<13", "nvidia-cuda-runtime>=13,<14"}
    assert conflict <= refused_for("requirement", *command)
    assert conflict <= named(warnings_of(*command, "--force"), "warning", "requirement")


def toolkit(version):
    real = lib(f"host/libcudart.so.{version}", GIVES_G, soname="libcudart.so.13")
    Path("host/libcudart.so.13").symlink_to(real.name)
    return lib("ext.so", USES_G, real)


def test_the_report_names_the_file_that_gave_a_lower_bound():
    result, found = bundle_warnings(pack({EXT: toolkit("13.2.86")}), "--link", "nvidia")
    assert not required(result)["nvidia-cuda-runtime"].specifier.contains("13.1")
    source = str(Path("host/libcudart.so.13.2.86").resolve())
    assert {"nvidia-cuda-runtime>=13.2,<14", source} <= named(found, "note", "requirement")


def test_a_lower_bound_that_a_requirements_pin_rules_out_is_refused():
    wheel = pack({EXT: toolkit("13.2.86")}, requires=["frame"])
    runtime = pack({}, name="nvidia_cuda_runtime", version="13.0.96")
    site = install(runtime, pack({}, name="frame", requires=["nvidia-cuda-runtime==13.0.96"]))
    message = refusal("bundle", "--link", "nvidia", "--from", "host", wheel, env={"PYTHONPATH": str(site)})
    assert all(word in message for word in ("error[requirement]", "frame", "nvidia-cuda-runtime==13.0.96", ">=13.2"))


def test_wheels_that_are_not_on_pypi_are_reported():
    _, found = bundle_warnings(needing("libamdhip64.so.7"), "--link", "rocm")
    assert "rocm-sdk-core" in named([it for it in found if "PyPI" in it["message"]], "note", "requirement")


@pytest.mark.parametrize(
    ("declared", "added"),
    [
        (["rocm[libraries]==10.0.0"], {}),
        (["rocm==10.0.0"], {"rocm-sdk-libraries": "==10.0.0"}),
        (["rocm-sdk-core==7.15.0"], {"rocm-sdk-libraries": "==7.15.0"}),
        ([], {"rocm-sdk-core": "<11,>=7", "rocm-sdk-libraries": "<11,>=7"}),
    ],
)
def test_rocm_10_kept_the_sonames_of_rocm_7(declared, added):
    wheel = bundle(needing("libamdhip64.so.7", "librocblas.so.5", requires=declared), "--link", "rocm")
    new = map(Requirement, requirements(wheel)[len(declared) :])
    assert {it.name: str(it.specifier) for it in new} == added
    tool("check", wheel)


def test_a_requirement_on_an_older_rocm_is_refused():
    assert "rocm==6.4" in refused_for(
        "requirement", "bundle", "--link", "rocm", needing("libamdhip64.so.7", requires=["rocm==6.4"])
    )


@pytest.mark.parametrize(("extras", "is_noted"), [("libraries", True), ("libraries,device-gfx942", False)])
def test_rocms_gpu_code_needs_a_package_of_its_own(extras, is_noted):
    _, found = bundle_warnings(needing("librocblas.so.5", requires=[f"rocm[{extras}]==10.0.0"]), "--link", "rocm")
    assert any("device-gfx" in it["hint"] for it in found) == is_noted


@pytest.mark.parametrize(
    ("major", "versions", "warns"), [(10, "", True), (10, ">=10.3", True), (10, "<11", False), (11, "", False)]
)
def test_a_requirement_that_allows_a_later_major_version(major, versions, warns):
    wheel = needing(f"libnvinfer.so.{major}", requires=[f"tensorrt-cu13-libs{versions}"])
    _, found = bundle_warnings(wheel, "--link", "tensorrt")
    assert ("tensorrt-cu13-libs" in named(found, "warning", "requirement")) == warns


def test_a_linked_wheel_and_the_catalogue_cannot_provide_two_major_versions():
    wheel = needing("libnvinfer.so.10", "libnvinfer.so.11")
    older = pack(
        {"tensorrt_libs/libnvinfer.so.10": Path("host/libnvinfer.so.10")},
        MANYLINUX,
        "tensorrt_cu13_libs",
        version="10.16",
    )
    names = refused_for("requirement", "bundle", "--link", older, "--link", "tensorrt", "--cuda", "13", wheel)
    assert {"libnvinfer.so.10", "libnvinfer.so.11"} <= names


@pytest.mark.parametrize("optional", ["nvidia-cuda-runtime", "cuda-toolkit[cudart]==13.*"])
def test_what_was_optional_stays_so(optional):
    needing("libcudart.so.13", "libcublas.so.13")
    always = lib("always.so", USES_G, lib("host/libcurand.so.10", GIVES_G))
    wheel = pack({EXT: Path("ext.so"), "demo/always.so": always}, requires=[f'{optional}; extra == "gpu"'])
    result = bundle(wheel, "--link", "nvidia")

    def installed_with(extra):
        return {it.name for it in map(Requirement, requirements(result)) if it.marker.evaluate({"extra": extra})}

    assert installed_with("") == {"nvidia-curand"}
    assert installed_with("gpu") == {"nvidia-curand", "nvidia-cublas", Requirement(optional).name}
    assert bundle(result, "--link", "nvidia", out="again").read_bytes() == result.read_bytes()
    tool("check", result)


COMPOSES = """#include <dlfcn.h>
#include <stdio.h>
int f(void) {
  char name[32];
  sprintf(name, "lib%s.so.%d", "cudnn", 9);
  void* library = dlopen(name, RTLD_NOW);
  return library ? ((int (*)(void))dlsym(library, "g"))() : -1;
}"""


@pytest.mark.parametrize("marker", ["", '; extra == "cudnn"'])
def test_a_required_library_whose_name_is_built_at_run_time_is_found(marker):
    lib("host/libcudnn.so.9", GIVES_G)
    files = {"demo/__init__.py": b"", EXT: lib("ext.so", COMPOSES, "-fno-builtin")}
    result = bundle(pack(files, requires=["nvidia-cudnn-cu13" + marker]), "--link", "nvidia")
    cudnn = provider("cudnn", "nvidia/cudnn/lib", "libcudnn.so.9")
    hide("host")
    assert len(requirements(result)) == 1 and call(install(result, cudnn) / EXT) == 42
    layers = f"{install(result, site='upper')}:{install(cudnn, site='lower')}"
    assert python(layers, "import ctypes, demo; print(ctypes.CDLL(demo.__path__[0] + '/ext.so').f())") == "42"


@pytest.mark.parametrize("name", ["libcore-a626bef2.so.0", "libcore-a626bef2-0352e75f.so.0.3.1"])
def test_a_library_that_the_linked_wheel_has_under_a_hashed_name_is_linked(name):
    wheel = needing("libcore.so.0", "libz.so.1", requires=["base"])
    lib(f"host/{name}", "int g(void) { return 7; }")
    lib("host/libz-a626bef2.so.1", GIVES_H)
    base = provider("base", "base.libs", name, "libz-a626bef2.so.1")
    result = bundle(wheel, "--link", base)
    hide("host")
    ext = install(result, base) / EXT
    assert bundled(result) == [] and call(ext) == 7 and "libz.so.1" in dynamic(ext, "NEEDED")
    assert str(required(result)["base"].specifier) == "==1.0"


def uv(*arguments):
    needs("uv")
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(("UV_", "VIRTUAL_ENV"))}
    return sh("uv", "--no-config", "--offline", "--cache-dir", "uv-cache", *arguments, env=inherited).strip()


def uv_environment(*wheels, mode="copy"):
    uv("venv", "--python", sys.executable, "venv")
    uv("pip", "install", "--python", "venv", "--no-index", "--link-mode", mode, *wheels)
    return Path("venv/bin").resolve()


def linked_module(init, *flags):
    """Returns a wheel with a module and an executable, and the two wheels that provide their libraries."""
    outer = lib("host/libouter.so.1", G_USES_H, lib("host/libinner.so.1", GIVES_H), runpath("$ORIGIN/../inner"))
    base = pack({"base/libouter.so.1": outer}, "linux_x86_64", "base")
    inner = pack({"inner/libinner.so.1": Path("host/libinner.so.1")}, "linux_x86_64", "inner")
    program = cc(
        "tool", '#include <stdio.h>\nint g(void); int main(void) { printf("%d", g()); }', outer, "-Wl,-rpath-link,host"
    )
    files = {"demo/__init__.py": init, EXT: extension("ext.so", USES_G, outer), "demo-1.0.data/scripts/tool": program}
    result = bundle(pack(files), "--link", base, "--link", inner, *flags)
    hide("host")
    return result, base, inner


@pytest.mark.parametrize("flags", [[], ["--preload"]])
def test_linking_works_with_the_separate_site_packages_of_uv_run(flags):
    result, *providers = linked_module(b"from . import ext\n", *flags)
    uv_environment(*providers)
    run = ("run", "--no-project", "--no-index", "--find-links", ".", "--python", "venv/bin/python", "--with", result)
    code = "import ctypes, demo; print(ctypes.CDLL(demo.ext.__file__).f(), '/venv/' in demo.__file__)"
    assert uv(*run, "python", "-c", code) == "42 False"


def test_linking_works_with_providers_in_another_site_packages():
    result, *providers = linked_module(b"from . import ext\n")
    lower = site_of(uv_environment(*providers).parent)
    upper = environment(result, name="upper")
    (site_of(upper) / "layer.pth").write_text(f"import site; site.addsitedir({str(lower)!r})\n")
    assert sh(upper / "bin/python", "-c", "import demo; print(demo.ext.__name__)") == "demo.ext\n"
    assert sh(upper / "bin/tool") == "42"


def test_linking_works_with_uvs_symbolic_links():
    init = b"import ctypes, os\next = ctypes.CDLL(os.path.realpath(__path__[0] + '/ext.so'))\n"
    programs = uv_environment(*linked_module(init), mode="symlink")
    assert sh(programs / "python", "-c", "import demo; print(demo.ext.f())") == "42\n" and sh(programs / "tool") == "42"


def test_in_one_site_packages_an_import_loads_nothing_more():
    programs = uv_environment(*linked_module(b""))
    assert "libouter" not in sh(programs / "python", "-c", "import demo; print(open('/proc/self/maps').read())")
    assert sh(programs / "tool") == "42"


def test_check_does_not_treat_the_generated_loader_module_as_an_rpath():
    result, base, inner = linked_module(b"from . import ext\n")
    tool("--remove-rpath", "--force", "--only", EXT, result)
    assert "libouter" in errors("--with", base, "--with", inner, result)["unresolved"]


def test_a_framework_in_another_site_packages_is_imported():
    c10 = lib("host/libc10.so", GIVES_G)
    init = b"import ctypes\nctypes.CDLL(__path__[0] + '/lib/libc10.so')\n"
    torch = pack({"torch/__init__.py": init, "torch/lib/libc10.so": c10}, MANYLINUX, "torch")
    files = {"demo/__init__.py": b"from . import ext\n", EXT: extension("ext.so", USES_G, c10)}
    result = bundle(pack(files), "--link", torch)
    hide("host")
    layers = f"{install(result)}:{install(torch, site='lower')}"
    assert python(layers, "import ctypes, demo; print(ctypes.CDLL(demo.ext.__file__).f())") == "42"


def test_a_wheel_without_a_package_is_linked_with_a_warning():
    result, found = bundle_warnings(
        pack({"ext.so": extension("ext.so", USES_G, lib("host/libcudart.so.13", GIVES_G))}), "--link", "nvidia"
    )
    site = install(result, provider("runtime", "nvidia/cu13/lib", "libcudart.so.13"))
    hide("host")
    assert call(site / "ext.so") == 42 and "ext.so" in named(found, "warning", "preload")
