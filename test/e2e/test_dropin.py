"""Running as `patchelf` and `auditwheel`: compared with the real programs, and called by their real callers."""

import os
import random
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from kit import EXT, GIVES_G, LONG_PATH, PLAIN, USES_G, call, cc, dynamic, install, lib, pack, rpath, runpath, sh, tool
from needs import needs

MAIN = "int main(void) { return 0; }"
NEW_GLIBC = "#include <string.h>\nvoid f(char* p, size_t n) { explicit_bzero(p, n); }"


def link(name):
    Path("links").mkdir(exist_ok=True)
    Path("links", name).symlink_to(os.environ["WHEELFIX"])
    return Path("links", name).absolute()


def outcome(*command, **options):
    return subprocess.run([*map(str, command)], text=True, capture_output=True, **options)


@pytest.mark.parametrize("flag", ["--remove-rpath", "--shrink-rpath"])
@pytest.mark.parametrize("name", ["patchelf", "wheelfix"])
def test_a_static_pie_does_not_stop_the_dropping_of_paths(name, flag):
    program, ext = cc("program", MAIN, "-static-pie"), lib("ext.so", PLAIN, runpath("/nowhere"))
    before = program.read_bytes()
    sh(link(name), flag, program, ext)
    assert program.read_bytes() == before and "/nowhere" not in dynamic(ext, "RUNPATH")


def subjects():
    dep = lib("host/libdep.so.1", GIVES_G)
    lib("host/libother.so.1", GIVES_G)
    host = Path("host").resolve()
    sh("objcopy", "--only-keep-debug", lib("full.so", PLAIN, "-g"), "ext.so.debug")
    Path("text").write_text("no ELF file, and long enough for the header of one " * 2)
    Path("names").write_text("f h\nidle busy\n")
    return [
        lib("a.so", USES_G + "int idle;", dep, runpath(f"/nowhere:{host}:$ORIGIN")),
        lib("b.so", USES_G, dep, rpath(f"{host}:/usr/lib"), "-Wl,--hash-style=both"),
        cc("c.so", PLAIN, "-shared"),
        cc("pie", MAIN, dep, runpath(host)),
        cc("fixed", MAIN, "-no-pie"),
        cc("static", MAIN, "-static"),
        Path("text"),
    ]


def choices():
    host = Path("host").resolve()
    prints = [[f"--print-{it}"] for it in ("interpreter", "os-abi", "soname", "execstack", "rpath", "needed")]
    switches = "remove-rpath shrink-rpath force-rpath no-default-lib clear-execstack add-debug-tag no-sort"
    return [
        *prints,
        *([f"--{it}"] for it in switches.split()),
        *(["--set-rpath", it] for it in ("$ORIGIN/host", f"{LONG_PATH}:{host}", "")),
        ["--add-rpath", host],
        ["--allowed-rpath-prefixes", "/usr"],
        ["--set-soname", "librenamed-at-some-length.so"],
        ["--set-interpreter", "/lib64/../lib64/ld-linux-x86-64.so.2"],
        ["--set-os-abi", "linux"],
        ["--set-os-abi", "plan9"],
        ["--add-needed", "libm.so.6"],
        ["--remove-needed", "libdep.so.1"],
        ["--remove-needed", "libdep*"],
        ["--replace-needed", "libdep.so.1", "libother.so.1"],
        ["--rename-dynamic-symbols", "names"],
    ]


def seen(path):
    """Returns what readelf shows for a file, and whether the file loads."""
    text = outcome("readelf", "-hldW", "--dyn-syms", path).stdout
    facts = re.findall(r"\((?:NEEDED|SONAME|RPATH|RUNPATH|FLAGS_1)\).*|\(DEBUG\)|OS/ABI.*|interpreter: .*", text)
    needed = [it for it in facts if "NEEDED" in it]
    symbols = sorted(re.findall(r"GLOBAL +DEFAULT +\S+ (\S+)", text))
    loading = [sys.executable, "-c", f"import ctypes; ctypes.CDLL('{path}')"] if ".so" in str(path) else [path]
    return needed, sorted(facts), symbols, bool(text) and outcome(*loading).returncode == 0


@pytest.mark.parametrize("seed", range(4))
def test_random_calls_end_as_with_the_real_patchelf(seed):
    needs("patchelf")
    programs, files, options, chance = ["patchelf", link("patchelf")], subjects(), choices(), random.Random(seed)
    for _ in range(int(os.environ.get("WHEELFIX_CALLS", "40"))):
        file = chance.choice(files)
        arguments = [word for option in chance.sample(options, chance.randint(1, 3)) for word in option]
        results = []
        for program in programs:
            copy = Path(shutil.copy(file, f"copy-{file.name}")).resolve()
            done = outcome(program, *arguments, copy)
            # What is printed before a failure depends on where that comes, and no caller reads it.
            results.append((done.returncode, bool(done.stderr), done.returncode or done.stdout, seen(copy)))
        assert results[1] == results[0], (file, arguments)


def test_as_patchelf_there_is_no_safety_check_or_configuration_and_the_result_still_loads():
    patchelf = link("patchelf")
    assert re.fullmatch(r"patchelf 0\.19\.\d+\n", sh(patchelf, "--version"))
    Path("pyproject.toml").write_text("[tool.wheelfix]\nstrip = true\n")
    vendor = lib("libcudart.so.13", "double exp(double); double e(double x) { return exp(x); }" + PLAIN, "-g", "-lm")
    done = outcome(patchelf, "--remove-needed", "libm.so.6", "--set-rpath", "$ORIGIN", vendor)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
    assert dynamic(vendor, "RUNPATH") == ["$ORIGIN"] and ".debug_info" in sh("readelf", "-SW", vendor)
    assert call(vendor) == 42
    assert sh(patchelf, "--print-rpath", "--output", "copy.so", vendor) == "$ORIGIN\n" and call("copy.so") == 42


def test_the_real_auditwheel_works_with_wheelfix_as_its_patchelf():
    needs("auditwheel")
    wheel = pack({EXT: lib("ext.so", USES_G, lib("host/libdep.so.1", GIVES_G), runpath("/build/private"))})
    env = os.environ | {
        "PATH": f"{link('patchelf').parent}:{os.environ['PATH']}",
        "LD_LIBRARY_PATH": os.path.abspath("host"),
    }
    assert "wheelfix" in outcome("patchelf", "--help", env=env).stderr
    sh("auditwheel", "repair", wheel, env=env)
    shutil.rmtree("host")
    shutil.unpack_archive(next(Path("wheelhouse").iterdir()), "site", "zip")
    assert call(Path("site", EXT)) == 42 and b"private" not in Path("site", EXT).read_bytes()


def test_as_auditwheel_the_exit_codes_are_auditwheels():
    needs("auditwheel")
    ours = link("auditwheel")
    assert re.match(r"auditwheel \d+\.\d+\.\d+ installed at ", sh(ours, "--version"))
    new = pack({EXT: lib("ext.so", NEW_GLIBC)})
    lacking = pack({EXT: lib("ext.so", USES_G, lib("host/libdep.so.1", GIVES_G))}, name="lacking")
    Path("junk-1.0-py3-none-linux_x86_64.whl").write_text("no archive")
    for arguments in (
        ["repair", new],
        ["repair", "--plat", "manylinux_2_17_x86_64", new],
        ["repair", "absent.whl"],
        ["repair", lacking],
        ["repair"],
        ["show", lacking],
        ["show", "absent.whl"],
        ["show", pack({"pure/__init__.py": b""}, "any", "pure")],
        ["show", "junk-1.0-py3-none-linux_x86_64.whl"],
    ):
        assert outcome(ours, *arguments).returncode == outcome("auditwheel", *arguments).returncode, arguments


def test_scripts_find_the_phrases_that_auditwheel_prints():
    wheel = pack({EXT: lib("ext.so", NEW_GLIBC)}, "manylinux_2_17_x86_64")
    text = tool("show", wheel).stdout
    assert 'is consistent with the following platform tag: "manylinux_2_26_x86_64".' in text
    assert re.findall(r"manylinux\w+", text) == ["manylinux_2_26_x86_64"]
    written = re.search(r"Fixed-up wheel written to (.*)", tool("repair", wheel).stderr)[1]
    assert Path(written).is_absolute() and (install(written) / EXT).exists()
