"""Runs the commands that the manual, the examples and `--help` show.

A `console` block is a transcript: its output must match, with the snapshots' placeholders, and a line `...` stands for
any lines. The commands of an `sh` block must succeed on small stand-ins for the wheels that they name. Those of
docs/recipes.md need real GPU wheels, and are run by `./dev recipes`.
"""

import functools
import os
import re
import shutil
import struct
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from fatbins import MAGIC, container, walked
from kit import GIVES_G, MANYLINUX, USES_G, cc, install, lib, pack, rpath, scratch, tool
from needs import needs
from pythons import CP, environment, extension, site_of
from scenarios.transcript import normalize

ROOT = Path(__file__).resolve().parents[2]
COMMANDS = ["edit", "bundle", "check", "doctor", "record", "slim", "variants", "show", "diff", "tree", "lddtree"]
PAGES = ["README.md", *sorted(str(page.relative_to(ROOT)) for page in ROOT.glob("docs/**/*.md"))]
TUTORIAL = "docs/tutorial.md"
FIX_ENVIRONMENT = "docs/guides/fix-environment.md"
# The pages whose transcripts use the tutorial's wheel, with the commands that produce what each one starts from.
BUNDLE = "wheelfix bundle --from /usr/local/cuda/lib64"
STARTS = {
    "README.md": "",
    "docs/guides/size-limit.md": f"{BUNDLE} --optional libcuda.so.1",
    "docs/guides/no-gpu.md": BUNDLE,
    "docs/guides/nightlies.md": f"{BUNDLE} --optional libcuda.so.1 && cp -r wheelhouse published",
}
SITE = "lib/python3.12/site-packages"
FENCE = re.compile(r"^( *)```(\w*)\n(.*?)^ *```", re.M | re.S)


def fenced(page):
    """The (language, text) of each code block, without a list item's indentation."""
    found = FENCE.findall((ROOT / page).read_text())
    return [(language, re.sub(f"(?m)^{indent}", "", text)) for indent, language, text in found]


def blocks(page, language):
    return [text for kind, text in fenced(page) if kind == language]


def command_blocks(page):
    """The `sh` blocks that run wheelfix. Those of a guide are steps of one task, and are joined."""
    found = [block for block in blocks(page, "sh") if re.search("^wheelfix ", block, re.M)]
    return ["".join(found)] if found and page.startswith("docs/guides/") else found


@functools.cache
def python_directory():
    """A directory with only this `python`. Its own directory would also put conda's compilers first on PATH."""
    directory = scratch() / "python"
    directory.mkdir()
    (directory / "python").symlink_to(sys.executable)
    return directory


def shell(line, **variables):
    """Runs a line as a user would, and returns its exit code and both output streams."""
    script = f'wheelfix() {{ "$WHEELFIX" "$@"; }}; PATH={python_directory()}:$PATH; exec 2>&1; {line}'
    done = subprocess.run(["bash", "-c", script], text=True, stdout=subprocess.PIPE, env=os.environ | variables)
    return done.returncode, done.stdout


def follow(page, paths, **variables):
    """Runs a page's transcripts and appends its settings to pyproject.toml. `paths` maps shown paths to real ones."""

    def real(text):
        for shown, path in paths.items():
            text = text.replace(shown, str(path))
        return text

    for language, text in fenced(page):
        if language == "toml":
            with open("pyproject.toml", "a") as settings:
                settings.write(real(text))
        if language != "console":
            continue
        for command, shown in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", real(text), re.M):
            status, output = shell(command, **variables)
            lines = normalize(shown).splitlines()
            pattern = "".join("(?:.*\n)*" if line == "..." else re.escape(line) + "\n" for line in lines)
            assert re.fullmatch(pattern, normalize(output)), f"{page}: `{command}` printed:\n{output}"
            assert status == int("error[" in shown), f"{page}: `{command}` exited with {status}:\n{output}"


def test_the_tutorial_and_the_pages_that_use_its_wheel(monkeypatch):
    """One test, so that nvcc builds the wheel only once."""
    needs("nvcc")
    (runtime,) = {
        path.resolve() for path in Path(shutil.which("nvcc")).resolve().parents[1].glob("lib*/libcudart.so.13")
    }
    # A toolkit that pip installed has neither of the names that the linker looks for.
    lib("linker/libcuda.so", "void cuInit(void) {} void cuDeviceGetCount(void) {}", soname="libcuda.so.1")
    Path("linker/libcudart.so").symlink_to(runtime)
    here = Path.cwd()
    monkeypatch.chdir(shutil.copytree(ROOT / "examples/tutorial", here / "tutorial"))
    paths = {"/usr/local/cuda/lib64": runtime.parent}
    offline = {"PIP_NO_INDEX": "1", "PIP_NO_BUILD_ISOLATION": "0", "PIP_ROOT_USER_ACTION": "ignore"}  # 0 turns it off
    follow(TUTORIAL, paths, LIBRARY_PATH=str(here / "linker"), CUDA_VISIBLE_DEVICES="", **offline)
    for page, start in STARTS.items():
        monkeypatch.chdir(shutil.copytree(here / "tutorial/dist", here / Path(page).stem / "dist").parent)
        assert shell(start.replace("/usr/local/cuda/lib64", str(runtime.parent)))[0] == 0
        follow(page, paths)


def test_the_guide_fixes_an_environment():
    def core(version, source):
        return pack({"core/libcore.so": lib("libcore.so", source)}, MANYLINUX, "core", version=version)

    old = core("1.0", "void core_init(void) {}")
    core("2.0", "void core_init(void) {} void core_launch(void) {}")
    source = "void core_launch(void); void run(void) { core_launch(); }"
    module = extension("_C.so", source, "./libcore.so", rpath("$ORIGIN/../core"))
    files = {"kernels/__init__.py": b"from . import _C\n", "kernels/_C.so": module}
    prefix = environment(old, pack(files, MANYLINUX, "kernels", ["core==2.0"], abi=f"{CP}-{CP}"))
    # Installing pip into the environment would take seconds.
    (site_of(prefix) / "pip").symlink_to(Path(pytest.__file__).parents[1] / "pip")
    install(pack({}, "any", "pip"), site=site_of(prefix))
    paths = {"/opt/venv": prefix, "python3.12": site_of(prefix).parent.name}
    follow(FIX_ENVIRONMENT, paths, PIP_NO_INDEX="1", PIP_FIND_LINKS=".")


def test_every_transcript_is_run():
    assert {page for page in PAGES if blocks(page, "console")} == {TUTORIAL, FIX_ENVIRONMENT, *STARTS}


def gpu_code():
    """Source of a file with SASS for sm_80 and sm_90, and PTX for sm_90."""
    ptx = b".version 8.0\n.target sm_90\n.entry k() {}\n".ljust(64, b"\0")
    images = container(80, 90, size=64)[16:] + struct.pack("<HHIQ12xI8xQ16x", 1, 0x101, 64, len(ptx), 90, 0x11) + ptx
    return walked([MAGIC + struct.pack("<Q", len(images)) + images])


def project(lines=""):
    """Creates an unrepaired wheel in dist/, an environment, and whatever else these lines name."""
    blas = lib("toolkit/libcublas.so.13", GIVES_G)
    rand = lib("toolkit/libcurand.so.10", "int curandGenerate(void) { return 0; }")
    files = {"demo/__init__.py": b""}
    if re.search("-arch|variants", lines):
        files["demo/libkernels.so"] = lib("libkernels.so", gpu_code())
    Path("dist").mkdir()
    wheel = pack(files | {"demo/_C.so": lib("given/ext.so", USES_G, blas, rand)})
    shutil.copy(wheel, "given/torch.whl")
    wheel.rename("dist" / wheel)
    files |= {"demo/_C.so": lib("_C.so", USES_G, blas, rand, rpath("$ORIGIN")), f"demo/{blas.name}": blas}
    repaired = pack(files | {f"demo/{rand.name}": rand}, "manylinux_2_28_x86_64")
    site = install(repaired, site=site_of(environment()) if "--import" in lines else f"venv/{SITE}")
    Path("serve.py").write_text(f"import ctypes; ctypes.CDLL('{site}/demo/_C.so').f()")
    for directory in "given", *re.findall(r"\b(installation|published|wheelhouse)\b(?= wheelhouse|/\*|$)", lines, re.M):
        Path(directory).mkdir(exist_ok=True)
        shutil.copy(repaired, directory)
    repaired.unlink()
    if "--root" in lines:
        install(pack({"pure.py": b""}, "any", "pure"), site=f"image/usr/local/{SITE}")
        cc("image/usr/local/bin/python3.12", "void _start(void) {}", "-nostdlib", "-static")
        Path("image/usr/local/bin/python3").symlink_to("python3.12")


def run_line(line):
    """Runs a line with the stand-ins in place of the paths that it names."""
    line = line.replace("/usr/local/cuda/lib64", "toolkit").replace("demo.whl", "given/demo-*.whl")
    line = re.sub(r"\b(torch\.whl|ext\.so)", r"given/\1", line).replace("/opt/venv", "venv")
    status, output = shell(line, VIRTUAL_ENV="venv", LD_LIBRARY_PATH="toolkit")
    assert status == 0, f"{line}\n{output}"


def run_all(lines):
    lines = [line.strip() for line in lines if line.strip().startswith("wheelfix ")]
    assert lines
    for line in lines:
        run_line(line)


@pytest.mark.parametrize("page", [page for page in PAGES if page != "docs/recipes.md" and command_blocks(page)])
def test_the_manuals_commands_work(page, monkeypatch, tmp_path):
    for index, block in enumerate(command_blocks(page)):
        (tmp_path / str(index)).mkdir()
        monkeypatch.chdir(tmp_path / str(index))
        project(block)
        for text in blocks(page, "toml"):
            name = "pyproject.toml" if "[tool.wheelfix" in text else "acme.toml"
            Path(name).write_text(text.replace("/usr/local/cuda/lib64", "toolkit"))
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
        project(line)
        if command == "check":
            run_line("wheelfix bundle --from toolkit")
        run_line(line.strip())
        os.chdir("..")


def test_the_manual_has_every_flag():
    flag = r"(?<![\w-])--[a-z][a-z-]*[a-z]"
    real = set(re.findall(flag, "".join(tool(command, "--help").stdout for command in COMMANDS))) - {"--help"}
    reference = "".join((ROOT / page).read_text() for page in PAGES if "guides" not in page)
    assert real and real - set(re.findall(flag, reference)) == set()


def anchors(page):
    headings = re.findall(r"^#+ (.*)", FENCE.sub("", page.read_text()), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_links_and_anchors_resolve():
    linked = set()
    for page in (ROOT / name for name in [*PAGES, "CHANGELOG.md"]):
        for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = (page.parent / name).resolve() if name else page
            assert target.exists() and (not anchor or anchor in anchors(target)), f"{page}: {name}#{anchor}"
            if page.name == "README.md":
                linked.add(target)
    assert {ROOT / page for page in PAGES[1:]} <= linked, "the README's table must list every page"
