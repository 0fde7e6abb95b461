"""`slim`: the recorded workload still runs, RECORD stays correct, and every removal is reported."""

import json
import os
import re
import shutil
from pathlib import Path

import pytest
from fatbins import container, walked
from kit import EXT, GIVES_G, MANYLINUX, PLAIN, call, install, lib, pack, refusal, rpath, runpath, sh, tool
from needs import needs
from products import (
    BLAS,
    FFT,
    LIBS,
    large,
    products,
    record,
    require_true_records,
    run_in,
    stubs,
    transform_fails_in_stub,
    value_in,
    wheels,
)
from pythons import cxx, environment, extension, pip, site_of
from stock import named, opens

PROFILE = ("--profile", "wheelfix-profile.json")
CONSTRUCTOR = "__attribute__((constructor)) static void start(void)"


def slimmed(site, *flags):
    return json.loads(tool("slim", "--format", "json", *flags, site).stdout)["wheels"][0]


def files_in(site):
    return {
        str(it.relative_to(site)): it.stat().st_size
        for it in Path(site).rglob("*")
        if it.is_file() and it.name != "RECORD"
    }


@pytest.mark.parametrize("installer", ["pip", "uv", "uv with links"])
def test_what_was_recorded_runs_and_a_reinstall_undoes_it(installer):
    needs("uv")
    files = wheels()
    prefix = environment()
    site = site_of(prefix)

    def put_in(*flags):
        if installer == "pip":
            return pip(prefix, "install", "--no-index", *flags, *files)
        mode = "symlink" if "links" in installer else "hardlink"
        return sh(
            "uv", "pip", "install", "--python", prefix, "--cache-dir", "cache", "--link-mode", mode, *flags, *files
        )

    put_in()
    record(site, "it.multiply()")
    tool("slim", *PROFILE, prefix)
    assert stubs(site) == ["libcufft.so.12"] and value_in(site, "it.multiply()") == "42"
    transform_fails_in_stub(site)
    require_true_records(site)
    assert slimmed(prefix, *PROFILE)["changes"] == []
    put_in("--force-reinstall")
    assert value_in(site, "it.transform()") == "70"


def test_each_step_reports_what_it_saves_and_a_dry_run_reports_the_same():
    code = lib("libk.so", walked([container(80, 90)] * 2))
    site = products("-g", files={"demo/libk.so": code, "demo/include/a.h": b"x" * 999})
    record(site, "it.multiply()")
    flags = (*PROFILE, "--keep-arch", "sm_90", "--drop", "headers")
    before = files_in(site)
    steps = {it["step"]: it["bytes"] for it in slimmed(site, "--dry-run", *flags)["savings"]}
    preview = tool("slim", "--dry-run", *flags, site).stdout
    assert files_in(site) == before and tool("slim", *flags, site).stdout == preview
    assert sum(steps.values()) == sum(before.values()) - sum(files_in(site).values())
    assert steps["headers"] == 999 and all(steps[it] > 0 for it in ("uncalled", "device-code", "strip"))


def test_without_a_profile_nothing_that_could_be_used_is_removed():
    orphan = large("liborphan.so", GIVES_G)
    site = products("-g", files={"demo/liborphan.so": orphan}, vendor={f"{LIBS}/libnvrtc.alt.so.13": orphan})
    vendors = (site / BLAS).read_bytes()
    tool("slim", site)
    assert value_in(site, "it.multiply(), it.transform()") == "42 70" and call(site / "demo/liborphan.so", "g") == 42
    assert ".debug_info" not in sh("readelf", "-S", site / EXT) and (site / BLAS).read_bytes() == vendors
    assert not (site / LIBS / "libnvrtc.alt.so.13").exists()


def test_an_unused_file_stays_if_something_names_it():
    alternative = {f"{LIBS}/{it}": lib(it, GIVES_G) for it in ("libnvrtc.alt.so.13", "libnvrtc-builtins.alt.so.13.0")}
    site = products(files={"demo/jit.py": b"NAME = 'libnvrtc.alt.so.13'"}, vendor=alternative)
    tool("slim", site)
    assert all((site / it).exists() for it in alternative)


def test_what_a_called_library_may_open_stays():
    named = large("libnamed.so", GIVES_G)
    parts = {
        f"{LIBS}/{it}": large(it, GIVES_G)
        for it in ("libnvrtc.so.13", "libnvrtc-builtins.so.13.0", "libnvJitLink.so.13")
    }
    linear = large("libcublasLt.so.13", "int cublasLtCreate(void) { return 1; }")
    site = products(
        linear,
        module=opens("later", "libnamed.so", "g"),
        files={"demo/libnamed.so": named},
        vendor=parts | {f"{LIBS}/{linear.name}": linear},
    )
    record(site, "it.cublasLtCreate()")
    kept = slimmed(site, *PROFILE)["kept"]
    assert stubs(site) == ["libcublas.so.13", "libcufft.so.12", "libnvJitLink.so.13"]
    assert value_in(site, "it.later()") == "42" and EXT in kept["demo/libnamed.so"]


def test_a_product_that_was_never_called_is_stubbed_entirely():
    front = lib("libcudnn.so.9", "int cudnnCreate(void) { return 0; }", runpath("$ORIGIN"))
    site = products(
        front, vendor={f"{LIBS}/libcudnn.so.9": front, f"{LIBS}/libcudnn_ops.so.9": large("libcudnn_ops.so.9", GIVES_G)}
    )
    record(site, "it.multiply(); it.transform()")
    tool("slim", *PROFILE, site)
    assert stubs(site) == ["libcudnn.so.9", "libcudnn_ops.so.9"]


@pytest.mark.parametrize("how", ["opened", "linked", "linked and named"])
def test_a_library_that_works_from_its_constructor_stays(how):
    registry = lib(
        "libregistry.so",
        "int (*entry)(void); void enrol(void* it) { entry = it; } int run(void) { return entry ? entry() : 0; }",
    )
    source = f"void enrol(void*); static {GIVES_G} void spare(void) {{}} {CONSTRUCTOR} {{ enrol(g); }}"
    plugin = large("libplugin.so", source, registry, rpath("$ORIGIN"))
    files = {"demo/libregistry.so": registry, "demo/libplugin.so": plugin}
    module = "void spare(void); void never(void) { spare(); }" if "named" in how else ""
    site = products(registry, *([] if how == "opened" else [plugin]), module=module, files=files)
    code = f"ctypes.CDLL('{site}/demo/libplugin.so'); assert it.run() == 42"
    record(site, code)
    tool("slim", *PROFILE, site)
    assert "libplugin.so" not in stubs(site) and run_in(site, code).returncode == 0


@pytest.mark.parametrize("constructor", ["", f'{CONSTRUCTOR} {{ setenv("PLUG", "on", 1); }}'])
def test_an_ordinary_library_is_only_suggested_and_not_if_it_has_a_constructor(constructor):
    own = large("libown.so", f"#include <stdlib.h>\n{constructor} {GIVES_G}")
    module = 'int g(void); int never(void) { return g(); } int plugged(void) { return getenv("PLUG") != 0; }'
    site = products(own, module=module, files={"demo/libown.so": own})
    record(site, "it.multiply(); it.transform()")
    assert ("--stub libown.so" in tool("slim", "--dry-run", *PROFILE, site).stdout) == (not constructor)
    others = slimmed(site, *PROFILE)["other_uncalled"]
    assert [other["file"] for other in others] == ([] if constructor else ["demo/libown.so"])
    assert stubs(site) == [] and value_in(site, "it.never()") == "42"


def test_a_library_whose_data_is_used_stays_and_so_does_a_module():
    idle = extension("idle.so", "const char bulk[1 << 21] = {1};")
    site = products(
        fft="int table = 5;", module="extern int table; int peek(void) { return table; }", files={"demo/idle.so": idle}
    )
    record(site, "it.multiply(); it.peek()")
    assert "`table`" in slimmed(site, *PROFILE)["kept"][FFT]
    assert stubs(site) == [] and value_in(site, "it.peek(), __import__('demo.idle').__name__") == "5 demo"


def test_a_call_that_any_cxx_library_could_handle_does_not_count():
    uses = '#include <string>\nextern "C" int {}() {{ std::string it(40, \'x\'); return it.append("yz").size(); }}\n'
    first = cxx("libcufile.so.0", uses.format("cuFileRead") + "char bulk[1 << 21] = {1};", "-static-libstdc++")
    user = cxx("libuser.so", uses.format("measure"))
    site = products(first, user, files={"demo/libuser.so": user}, vendor={f"{LIBS}/{first.name}": first})
    assert f"{LIBS}/{first.name}" in record(site, "it.measure()")["shared_calls"]
    tool("slim", *PROFILE, site)
    assert first.name in stubs(site) and value_in(site, "it.measure()") == "42"


def test_a_library_stays_if_a_system_copy_was_called_in_its_place():
    site = products("-Wl,--enable-new-dtags")
    Path("toolkit").mkdir()
    shutil.copy(
        large("newer/libcufft.so.12", "int cufftCreate(void) { return 8; }", "-Wl,--version-script=FFT_12.map"),
        "toolkit",
    )
    record(site, "assert it.transform() == 8", env={"LD_LIBRARY_PATH": str(Path("toolkit").resolve())})
    tool("slim", *PROFILE, site)
    assert value_in(site, "it.transform()") == "70"


def test_keep_leaves_files_as_they_are():
    site = products("-g", files={"demo/include/a.h": b""})
    record(site, "pass")
    before = files_in(site)
    assert "--keep libcufff*" in refusal("slim", *PROFILE, "--keep", "libcufff*", site)
    tool("slim", *PROFILE, "--drop", "headers", "--keep", "libcufft*", "--keep", "demo/", site)
    assert {name for name, size in before.items() if files_in(site).get(name) != size} == {BLAS}


def test_a_profile_applies_to_the_same_packages_elsewhere_however_it_was_saved():
    files = wheels()
    record(install(*files), "it.multiply()")
    saved = Path(PROFILE[1])
    saved.write_bytes(b"\xef\xbb\xbf" + saved.read_bytes().replace(b"\n", b"\r\n"))
    other = install(*files, site="elsewhere")
    tool("slim", *PROFILE, other)
    assert stubs(other) == ["libcufft.so.12"]
    tool("slim", *PROFILE, "-w", "out", files[1])
    assert stubs(install(*Path("out").iterdir(), site="from-wheel")) == ["libcufft.so.12"]


def test_a_profile_of_version_1_opens():
    site = products()
    build = re.search(r"Build ID: (.{16})", sh("readelf", "-n", site / BLAS))[1]
    distributions = '"distributions": {"demo": "1.0", "nvidia-math": "1.0"}'
    used = f'"called": {{"{BLAS}": "{build}"}}, "loaded": {{"*/libffi.so.8": "0d2a7c55e1b09f34"}}, "shared_calls": {{}}'
    Path(PROFILE[1]).write_text(f'{{"version": 1, {distributions}, {used}}}')
    tool("slim", *PROFILE, site)
    assert stubs(site) == ["libcufft.so.12"]


def test_a_profile_for_other_files_is_refused():
    site = products()
    record(site, "it.multiply()")
    assert BLAS in refusal("slim", *PROFILE, products(site="rebuilt", blas="int newer;"))
    unrelated = install(pack({EXT.replace("demo", "x"): large("x.so", PLAIN)}, name="x"), site="unrelated")
    assert "wheelfix record" in refusal("slim", *PROFILE, unrelated)
    upgraded = shutil.copytree(site, "upgraded")
    metadata = Path(upgraded, "demo-1.0.dist-info/METADATA")
    metadata.write_text(metadata.read_text().replace("Version: 1.0", "Version: 2.0"))
    message = refusal("slim", *PROFILE, upgraded)
    assert all(word in message for word in ("demo", "1.0", "2.0"))
    (site / EXT).unlink()
    assert EXT in refusal("slim", *PROFILE, site)
    Path(PROFILE[1]).write_text('{"version": 2}')
    assert PROFILE[1] in refusal("slim", *PROFILE, site, status=2)


def test_what_a_package_added_later_loads_stays():
    site = products()
    record(site, "pass")
    added = lib(
        "added.so",
        "int cufftCreate(void); int f(void) { return cufftCreate(); }",
        site / FFT,
        rpath(f"$ORIGIN/../{LIBS}"),
    )
    install(pack({"added/added.so": added}, MANYLINUX, "added"))
    assert "added" in named(slimmed(site, *PROFILE)["warnings"], "note", "stub")
    assert stubs(site) == ["libcublas.so.13"] and call(site / "added/added.so") == 70


def test_drop_removes_each_kind_and_reports_what_stops_working():
    removed = ["torch/include/a.h", "torch/lib/liba.a", "torch/nn/tests/test_a.py", "torch/nn/tests/data/a.txt"]
    stay = {
        "torch/__init__.py": b"def client():\n    from .test import client\n",
        "torch/test_support.py": b"",
        "torch/utils.py": b"def helper():\n    import torch.core.tests.helper\n",
        "torch/core/tests/helper.py": b"",
        "torch/core/tests/data.txt": b"",
        "triton/backends/nvidia/include/cuda.h": b"",
    }
    prefix = environment(*wheels(), pack(dict.fromkeys(removed, b"") | stay, name="torch"))
    site = site_of(prefix)
    pip(prefix, "install", "--no-index", "--force-reinstall", "--compile", "torch-1.0-py3-none-linux_x86_64.whl")
    assert list(site.rglob("*.pyc"))
    found = slimmed(prefix, "--drop", "headers,static", "--drop", "tests", "--drop", "Bytecode")["warnings"]
    assert not [it for it in removed if (site / it).exists()] and all((site / it).exists() for it in stay)
    assert not list(site.rglob("__pycache__")) and "torch.compile" in named(found, "note", "dropped")
    require_true_records(site)
    assert "`docs`" in refusal("slim", "--drop", "docs", prefix, status=2)


def test_an_image_is_slimmed_by_its_own_paths():
    here = products()
    record(here, "it.multiply()")
    # The same path exists outside the image, and must not be modified.
    inside = Path(f"image{here}")
    shutil.copytree(here, inside)
    (inside / "demo/a.h").write_text("")
    with (inside / "demo-1.0.dist-info/RECORD").open("a") as rows:
        rows.write("demo/a.h,,\n")
    os.symlink(here / "demo/a.h", inside / "link")
    os.symlink(here, "image/venv")
    tool("slim", "--root", "image", *PROFILE, "--drop", "headers", "/venv")
    assert (stubs(here), stubs(inside)) == ([], ["libcufft.so.12"]) and not (inside / "link").is_symlink()
    require_true_records(inside)


def test_part_of_a_site_and_a_bare_file_are_refused():
    site = products()
    assert f"`{site}`" in refusal("slim", site / "demo")
    refusal("slim", site / EXT, status=2)


def test_a_directory_has_no_version_to_label():
    site = install(pack({EXT: lib("ext.so", PLAIN)}))
    assert "--local-version" in refusal("slim", "--local-version", "small", site, status=2)
