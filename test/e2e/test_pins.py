"""The requirements that `bundle` adds can be installed with torch, as verified by pip. Also tests `--pin`."""

import subprocess
import sys
from pathlib import Path

import pytest
from gate import plain, replace_in
from kit import EXT, GIVES_G, MANYLINUX, USES_G, install, lib, pack, refusal, requirements, tool
from stock import named, refused_for, rules, warnings_of

RUNTIME = "nvidia/cu13/lib/libcudart.so.13"


def index(runtime_has):
    """A torch that pins CUDA 13.0 through the metapackage, as the real one does. The index has 13.2 too."""
    old = lib("old/libcudart.so.13", GIVES_G, f"-Dg={runtime_has}")
    pack({RUNTIME: old}, MANYLINUX, "nvidia_cuda_runtime", version="13.2.86")
    meta = pack({}, "any", "cuda_toolkit", ['nvidia-cuda-runtime==13.0.96.*; extra == "cudart"'], version="13.0.2")
    return (
        pack({"torch/__init__.py": b""}, "any", "torch", ["cuda-toolkit[cudart]==13.0.2"], version="2.11.0"),
        replace_in(meta, "cuda_toolkit-13.0.2.dist-info/METADATA", b"Name:", b"Provides-Extra: cudart\nName:"),
        pack({RUNTIME: old}, MANYLINUX, "nvidia_cuda_runtime", version="13.0.96"),
    )


def built_against_13_2():
    real = lib("host/libcudart.so.13.2.86", GIVES_G, "-Dg=cudaNewest", soname="libcudart.so.13")
    Path("host/libcudart.so.13").symlink_to(real.name)
    wheel = pack({EXT: lib("ext.so", USES_G, "-Dg=cudaNewest", real)}, requires=["torch==2.11.*"])
    return "bundle", "--link", "nvidia", "--from", "host", wheel


def pip_resolves_result():
    command = [sys.executable, "-m", "pip", "install", "--dry-run", "--no-index", "--find-links", "."]
    return subprocess.run([*command, *Path("wheelhouse").iterdir()], capture_output=True).returncode == 0


def test_link_respects_the_pins_of_the_installed_torch():
    site = install(*index("cudaNewest"))
    found = warnings_of(*built_against_13_2(), env={"PYTHONPATH": str(site)})
    assert "nvidia-cuda-runtime==13.0.96.*" in named(found, "note", "requirement")
    assert pip_resolves_result() and ("warning", "requirement") not in rules(found)


def test_link_refuses_if_the_pinned_version_is_missing_a_symbol():
    site = install(*index("cudaOlder"))
    names = refused_for("requirement", *built_against_13_2(), env={"PYTHONPATH": str(site)})
    assert {"nvidia-cuda-runtime>=13.2,<14", "nvidia-cuda-runtime==13.0.96.*"} <= names


def test_link_allows_for_the_pins_of_a_torch_that_is_not_installed():
    index("cudaNewest")
    assert {"torch", "nvidia-cuda-runtime"} <= named(warnings_of(*built_against_13_2()), "warning", "requirement")
    assert pip_resolves_result()


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ([], ["torch==2.11.*"]),
        (["numpy", "Torch>=2.4,<3"], ["numpy", "torch==2.11.*"]),
        (["torch>=2.11.1"], ["torch==2.11.*,>=2.11.1"]),
        (["torch==2.11.2"], ["torch==2.11.2"]),
        (['torch[opt]; extra == "gpu"'], ['torch[opt]==2.11.*; extra == "gpu"']),
        (['torch<2.3; os_name == "nt"', "torch"], ['torch<2.3; os_name == "nt"', "torch==2.11.*"]),
    ],
)
def test_pin_bounds_a_requirement_to_the_installed_minor_version(before, after):
    site = install(pack({}, "any", "torch", version="2.11.2+cu130"))
    tool("bundle", "--pin", "torch", plain(requires=before), env={"PYTHONPATH": str(site)})
    assert requirements(*Path("wheelhouse").iterdir()) == after


def test_pin_refuses_a_missing_conflicting_or_invalid_package():
    assert "--pin frame" in refusal("bundle", "--pin", "frame", plain())
    frame = pack({}, "any", "frame")
    assert "`frame>=2`" in refusal("bundle", "--pin", "frame", "--from", frame, plain(requires=["frame>=2"]))
    assert "--pin frame==1" in refusal("bundle", "--pin", "frame==1", plain(), status=2)
