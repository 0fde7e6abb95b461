"""What wheelfix writes still runs after the tools that packagers use next, in any order, from every linker."""

import shutil
from pathlib import Path

import pytest
from fatbins import container, walked
from kit import LONG_PATH, cc, sh, tool
from needs import needs
from shapes import KINDS, LINKERS, NATIVE, NEXT_TOOLS, code_first, dependency, drop_section_headers, subject

every_kind = pytest.mark.parametrize("kind", KINDS)
every_linker = pytest.mark.parametrize("linker", LINKERS)
FOUND = f"{LONG_PATH}:$ORIGIN"
MORE_NEEDS = [word for i in range(8) for word in ("--add-needed", f"libextra{i}.so")]


@pytest.fixture(autouse=True)
def _tools_and_libraries():
    needs(*NEXT_TOOLS, *(f"ld.{it}" for it in LINKERS))
    for name in ["libdep.so.1", *MORE_NEEDS[1::2]]:
        shutil.copy(dependency(NATIVE), name)


def result_after(names, path, kind):
    """Runs these tools on a copy of the file. Returns the result of running the copy, or else the error."""
    copy = Path(shutil.copy(path, "copy")).resolve()
    try:
        for name in names:
            sh(*NEXT_TOOLS[name], copy)
        return NATIVE.run(copy, kind)
    except (AssertionError, OSError) as error:
        return str(error)


def require_survival(path, kind, expected=42):
    chains = [(), *((it,) for it in NEXT_TOOLS), ("strip", "llvm-strip"), ("llvm-strip", "strip")]
    results = {chain: result_after(chain, path, kind) for chain in chains}
    assert {chain: it for chain, it in results.items() if it != expected} == {}


@every_kind
@every_linker
@pytest.mark.parametrize("more", [[], MORE_NEEDS, ["--strip"]], ids=["path", "needs", "stripped"])
def test_a_file_that_grew(linker, kind, more):
    path = subject(kind, "-g", f"-fuse-ld={linker}")
    tool("--set-rpath", FOUND, *more, path)
    require_survival(path, kind)


@every_linker
@pytest.mark.parametrize("kind", ["pie", "fixed"])
def test_a_longer_interpreter(linker, kind):
    path, loader = subject(kind, f"-fuse-ld={linker}", "-Wl,-rpath,$ORIGIN"), Path("a-long-name-" * 8).resolve()
    loader.symlink_to("/lib64/ld-linux-x86-64.so.2")
    tool("--set-interpreter", loader, path)
    require_survival(path, kind)


@every_kind
@every_linker
def test_a_file_that_got_shorter(linker, kind):
    path = cc("subject", walked([container(80, 90), container(80, 90)]), *KINDS[kind], f"-fuse-ld={linker}")
    before = path.stat().st_size
    tool("--keep-arch", "sm_90", path)
    assert path.stat().st_size < before - 60_000
    require_survival(path, kind, 7 + 2 * sum(container(90)))


@every_kind
@pytest.mark.parametrize("notes", [True, False])
def test_a_file_with_code_after_its_headers(kind, notes):
    path = code_first(kind, notes)
    tool("--set-rpath", FOUND, *MORE_NEEDS, path)
    require_survival(path, kind)


@every_kind
def test_a_file_without_section_headers_whose_program_headers_moved(kind):
    path = code_first(kind, notes=False)
    drop_section_headers(path)
    tool("--set-rpath", FOUND, path)
    assert result_after(["llvm-strip"], path, kind) == 42


@every_kind
@every_linker
def test_a_second_edit_after_each_tool(linker, kind):
    for name in NEXT_TOOLS:
        path = subject(kind, f"-fuse-ld={linker}")
        tool("--set-rpath", FOUND, path)
        sh(*NEXT_TOOLS[name], path)
        tool(*MORE_NEEDS, path)
        assert {it: result_after([it], path, kind) for it in NEXT_TOOLS} == dict.fromkeys(NEXT_TOOLS, 42), name
