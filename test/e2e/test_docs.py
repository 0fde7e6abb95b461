"""Runs the commands that the manual, the examples and `--help` show, on small stand-ins for the wheels that they name.

Those of docs/recipes.md need real GPU wheels, and are run by `./dev recipes`.
"""

import os
import re
import shutil
import subprocess
import tomllib
from pathlib import Path

import pytest
from fatbins import container
from kit import GIVES_G, USES_G, install, lib, pack, rpath, sh, tool
from needs import needs
from pythons import environment
from stock import holding

ROOT = Path(__file__).resolve().parents[2]
COMMANDS = ["edit", "bundle", "check", "doctor", "record", "slim", "variants", "show", "diff", "tree", "lddtree"]
PAGES = [
    "README.md",
    "docs/commands.md",
    "docs/configuration.md",
    "docs/migration.md",
    "docs/repack.md",
    "docs/size.md",
    "docs/environments.md",
    "docs/slim.md",
]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.M | re.S)


def project(extension=None):
    """A project with an unrepaired wheel in dist/, and in given/ the files that the commands name."""
    blas = lib("toolkit/libcublas.so.13", GIVES_G)
    rand = lib("toolkit/libcurand.so.10", "int curandGenerate(void) { return 0; }")
    extension = extension or lib("given/ext.so", USES_G, blas, rand)
    Path("dist").mkdir()
    wheel = pack({"demo/__init__.py": b"", "demo/_C.so": extension})
    shutil.copy(wheel, "given/torch.whl")
    wheel.rename("dist" / wheel)
    files = {"demo/_C.so": lib("_C.so", USES_G, blas, rand, rpath("$ORIGIN")), f"demo/{blas.name}": blas}
    repaired = pack(files | {f"demo/{rand.name}": rand}, "manylinux_2_28_x86_64")
    install(repaired, site="venv/lib/python3.12/site-packages")
    repaired.rename("given" / repaired)
    Path("serve.py").write_text("import ctypes; ctypes.CDLL('venv/lib/python3.12/site-packages/demo/_C.so').f()")


def run_line(line):
    """Runs a line in a shell, in which `wheelfix` is the program under test and the toolkit is the stand-in."""
    line = line.replace("/usr/local/cuda/lib64", "toolkit").replace("demo.whl", "given/demo-*.whl")
    line = re.sub(r"\b(torch\.whl|ext\.so)", r"given/\1", line)
    line = line.replace("/opt/venv", "venv")
    if "--import" in line:
        environment()  # gives the stand-in a Python
    script = f'export VIRTUAL_ENV=venv; wheelfix() {{ "$WHEELFIX" "$@"; }}; {line}'
    done = subprocess.run(["bash", "-c", script], text=True, capture_output=True, env=os.environ)
    assert done.returncode == 0, f"{line}\n{done.stdout}{done.stderr}"


def run_all(lines):
    lines = [line.strip() for line in lines if line.strip().startswith("wheelfix ")]
    assert lines
    for line in lines:
        run_line(line)


@pytest.mark.parametrize(
    ("page", "block"),
    [(page, block) for page in PAGES for block in blocks(page, "sh") if "\nwheelfix " in "\n" + block],
)
def test_the_manuals_commands_work(page, block):
    project()
    if "--keep-arch" in block:
        lib("venv/lib/python3.12/site-packages/demo/libk.so", holding(container(80, 90), ".nv_fatbin"))
    for configuration in blocks(page, "toml"):
        Path("pyproject.toml").write_text(configuration.replace("/usr/local/cuda/lib64", "toolkit"))
    run_all(block.splitlines())


def test_the_cibuildwheel_example_works():
    project()
    commands = tomllib.loads((ROOT / "examples/cibuildwheel.toml").read_text())["tool"]["cibuildwheel"]["linux"]
    run_line(commands["repair-wheel-command"].format(dest_dir="out", wheel=next(Path("dist").iterdir())))
    run_line(commands["audit-command"].format(wheel=next(Path("out").iterdir())))


def test_the_release_workflow_works():
    project()
    for directory in "wheelhouse", "installation", "published":
        run_line(f"wheelfix bundle --from toolkit -w {directory} dist/*.whl")
    lines = re.findall(r"run: (wheelfix .*)", (ROOT / "examples/release-check.yml").read_text())
    run_all(line.replace("$GITHUB_STEP_SUMMARY", "summary") for line in lines)
    assert "demo-1.0-" in Path("summary").read_text()


@pytest.mark.parametrize("example", ["Dockerfile", "github-actions.yml"])
def test_the_ci_examples_work(example):
    project()
    run_all(re.findall(r"(?:RUN|run:|^) +(wheelfix .*)", (ROOT / "examples" / example).read_text(), re.M))
    assert list(Path(".wheelfix-cache").rglob("*.deflate"))


@pytest.mark.parametrize("command", COMMANDS)
def test_the_examples_in_help_work(command):
    examples = tool(command, "--help").stdout.split("Examples:")[1].strip().splitlines()
    for index, line in enumerate(examples):
        Path(str(index)).mkdir()
        os.chdir(str(index))
        if "--keep-arch" in line or "--gpu-arch" in line:
            project_with_device_code()
        else:
            project()
        if command == "check":
            run_line("wheelfix bundle --from toolkit")
        run_line(f"LD_LIBRARY_PATH=toolkit {line.strip()}")
        os.chdir("..")


def project_with_device_code():
    needs("nvcc")
    project()
    Path("k.cu").write_text("__global__ void k(float* x) { *x = 1; }")
    targets = ["-gencode=arch=compute_80,code=sm_80", "-gencode=arch=compute_90,code=[sm_90,compute_90]"]
    sh("nvcc", "-shared", "-Xcompiler", "-fPIC", *targets, "k.cu", "-o", "k.so")
    next(Path("given").glob("demo-*.whl")).unlink()
    wheel = pack({"demo/k.so": Path("k.so")}, "manylinux_2_39_x86_64")
    shutil.copy(wheel, "given/torch.whl")
    wheel.rename("given" / wheel)


@pytest.mark.parametrize("command", COMMANDS)
def test_the_manual_has_every_flag(command):
    manual = (ROOT / "docs/commands.md").read_text()
    flags = set(re.findall(r"--[a-z][a-z-]+", tool(command, "--help").stdout)) - {"--help"}
    assert flags and not [flag for flag in flags if not re.search(rf"{flag}\b(?!-)", manual)]


def test_the_manuals_links_are_not_broken():
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        for target in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name}: {target}"
