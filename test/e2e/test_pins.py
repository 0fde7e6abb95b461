"""What `bundle` requires can be installed beside torch, and `--pin`. pip is the judge."""

import subprocess
import sys
from pathlib import Path

import pytest
from gate import plain, replace_in
from kit import EXT, GIVES_G, MANYLINUX, USES_G, install, lib, pack, refusal, requirements, tool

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


def test_link_keeps_to_the_pins_of_the_installed_torch():
    site = install(*index("cudaNewest"))
    said = tool(*built_against_13_2(), env={"PYTHONPATH": str(site)}).stderr
    assert pip_resolves_result() and "has all the symbols used" in said and "warning[requirement]" not in said


def test_link_refuses_if_the_pinned_release_lacks_a_symbol():
    site = install(*index("cudaOlder"))
    assert "pins `nvidia-cuda-runtime`" in refusal(*built_against_13_2(), env={"PYTHONPATH": str(site)})


def test_link_leaves_room_for_the_pins_of_a_torch_that_is_not_here():
    index("cudaNewest")
    assert "not at hand" in tool(*built_against_13_2()).stderr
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
def test_pin_bounds_a_requirement_to_the_installed_minor_release(before, after):
    site = install(pack({}, "any", "torch", version="2.11.2+cu130"))
    tool("bundle", "--pin", "torch", plain(requires=before), env={"PYTHONPATH": str(site)})
    assert requirements(*Path("wheelhouse").iterdir()) == after


def test_pin_refuses_what_it_cannot_know():
    assert "not installed here" in refusal("bundle", "--pin", "frame", plain())
    frame = pack({}, "any", "frame")
    assert "`frame>=2`" in refusal("bundle", "--pin", "frame", "--from", frame, plain(requires=["frame>=2"]))
    assert "not a distribution's name" in refusal("bundle", "--pin", "frame==1", plain(), status=2)
