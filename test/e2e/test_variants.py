"""`variants`: real uv picks a wheel for each GPU, and that wheel has all the code that the GPU would have used."""

import functools
import json
import os
import shutil
import sys
from pathlib import Path

import pytest
from fatbins import container, registered, walked
from gate import fails, warns
from kit import EXT, INFO, MANYLINUX, PLAIN, errors, install, lib, pack, raw_members, refusal, scratch, sh, sound, tool
from needs import needs

INDEX = Path("index/demo-1.0-variants.json")
CUBIN, PTX = 2, 1


def with_code(*containers, name=EXT, **options):
    return pack(
        {name: lib("ext.so", walked(containers)), "demo/data.txt": os.urandom(999).hex().encode()}, MANYLINUX, **options
    )


def variants(*arguments):
    tool("variants", "-w", "index", *arguments)
    return {label: it["nvidia"] for label, it in json.loads(INDEX.read_text())["variants"].items()}


def variant(label):
    return next(Path("index").glob(f"*-{label}.whl"))


def images(library):
    return {(kind, arch) for it in registered(library) for kind, arch, _, _ in it}


def kept(label):
    return sorted(arch for _, arch in images(install(variant(label), site=label) / EXT))


@functools.cache
def real_library():
    needs("nvcc")
    source = scratch() / "k.cu"
    source.write_text('__global__ void k(float* x) { *x = 1; }\nextern "C" int f() { return 42; }')
    targets = [f"-gencode=arch=compute_{it},code=sm_{it}" for it in ("80", "86", "90", "100", "103a")]
    sh(
        "nvcc",
        "-shared",
        "-Xcompiler",
        "-fPIC",
        *targets,
        "-gencode=arch=compute_100,code=compute_100",
        source,
        "-o",
        source.with_suffix(".so"),
    )
    return source.with_suffix(".so")


def test_uv_picks_by_gpu_and_driver_and_pip_installs_the_non_variant_wheel():
    needs("uv")
    plain = images(real_library())
    variants("--gpu-arch", "sm_80,sm_86,sm_90,sm_100", pack({EXT: real_library()}, MANYLINUX))
    blackwell = {(CUBIN, 100), (CUBIN, 103), (PTX, 100)}  # Jetson's 10.1 would compile the PTX
    wanted = {
        ("8.0", "13.0"): {(CUBIN, 80)},
        ("8.6", "13.0"): {(CUBIN, 86)},
        ("8.9", "13.1"): {(CUBIN, 86)},
        ("9.0", "13.0"): {(CUBIN, 90)},
        ("10.3", "13.0"): blackwell,
        ("12.0", "13.0"): plain,
        ("9.0", "12.8"): plain,
    }
    for (gpu, driver), code in wanted.items():
        forced = {"NV_VARIANT_PROVIDER_FORCE_SM_ARCH": gpu, "NV_VARIANT_PROVIDER_FORCE_CUDA_DRIVER_VERSION": driver}
        site = Path(f"site-{gpu}-{driver}")
        options = ("--no-cache", "--no-index", "--find-links", "index", "--python", sys.executable, "--target", site)
        sh("uv", "pip", "install", "--preview-features", "wheel-variants", *options, "demo", env=os.environ | forced)
        assert images(site / EXT) == code, (gpu, driver)
    sh(sys.executable, "-m", "pip", "install", "--no-index", "--find-links", "index", "--target", "by-pip", "demo")
    assert images(Path("by-pip", EXT)) == plain


def test_each_gpu_with_sass_gets_a_valid_variant_next_to_the_original_wheel():
    wheel = with_code(container(75, 80, 90), container(50, size=100))
    assert variants(wheel) == {f"sm{it}": {"sm_arch": [f"{it}_real"]} | bound for it, bound in BOUNDS.items()}
    assert Path("index", wheel).read_bytes() == wheel.read_bytes()
    for label in ("sm75", "sm80", "sm90"):
        assert kept(label) == [int(label[2:])]
        assert list(json.loads(sound(variant(label))[f"{INFO}/variant.json"])["variants"]) == [label]
        assert raw_members(variant(label))["demo/data.txt"] == raw_members(wheel)["demo/data.txt"]
        tool("check", "--strict", variant(label))
    assert "nvidia :: sm_arch :: 90_real" in tool("show", variant("sm90")).stdout


BOUNDS = {75: {}, 80: {"cuda_version_lower_bound": ["11.0"]}, 90: {"cuda_version_lower_bound": ["11.8"]}}


def test_a_variant_supports_its_family_up_to_the_next():
    listed = variants("--gpu-arch", "8.0;8.6;9.0", with_code(container(80, 86, 90), container(89, size=900)))
    assert (kept("sm80"), kept("sm86")) == ([80], [86, 89])
    assert listed["sm80"]["cuda_version_lower_bound"] == listed["sm86"]["cuda_version_lower_bound"] == ["11.1"]


def test_variants_that_would_be_equal_are_one():
    listed = variants("--gpu-arch", "sm_80,sm_86,sm_90", with_code(container(80, 90)))
    assert list(listed) == ["sm80", "sm90"] and listed["sm80"]["sm_arch"] == ["80_real", "86_real"]


def test_the_wheels_of_a_release_share_the_file_and_each_label_keeps_its_meaning():
    first = with_code(container(80, 90), abi="cp311-none")
    assert list(variants("--gpu-arch", "sm_80", first)) == ["sm80"]
    INDEX.write_bytes(b"\xef\xbb\xbf" + INDEX.read_bytes().replace(b"\n", b"\r\n"))
    assert list(variants(first, with_code(container(80, 86, 90), abi="cp312-none"))) == [
        "sm80",
        "sm80_2",
        "sm86",
        "sm90",
    ]
    assert len(list(Path("index").glob("*-sm90.whl"))) == 2
    tool("check", *Path("index").glob("*.whl"))


def test_vendor_files_need_the_flag_and_other_refusals_give_the_cause():
    vendors = with_code(container(80, 90), name="demo/libcublas.so.13")
    assert "--modify-vendor" in refusal("variants", vendors)
    assert list(variants("--modify-vendor", vendors)) == ["sm80", "sm90"]
    assert "already" in refusal("variants", variant("sm80"))
    assert "`sm_90`" in refusal("variants", with_code(container(90)))
    assert "`sm_75`" in refusal("variants", "--gpu-arch", "sm_75", with_code(container(80, 90)))
    assert "gfx942" in refusal("variants", "--gpu-arch", "gfx942", with_code(container(80, 90)), status=2)
    assert "SASS" in refusal("variants", pack({EXT: lib("ext.so", PLAIN)}, MANYLINUX))
    assert not Path("wheelhouse").exists()


@pytest.mark.parametrize("name", ["libnvjpeg.4a0b5c81.so.13", "libnvjpeg-4a0b5c81.so.13"])
def test_a_vendor_file_under_a_hashed_name_is_neither_pruned_nor_a_reason_for_a_variant(name):
    vendors = lib(name, walked([container(80, 90, 110)]))
    wheel = pack({EXT: lib("ext.so", walked([container(80, 90)])), f"demo/{name}": vendors}, MANYLINUX)
    assert list(variants(wheel)) == ["sm80", "sm90"]
    assert sound(variant("sm90"))[f"demo/{name}"] == vendors.read_bytes()


def test_a_dry_run_and_an_invalid_index_write_nothing():
    wheel = with_code(container(80, 90))
    listed = tool("variants", "--dry-run", "-w", "index", wheel).stdout
    assert not Path("index").exists() and tool("variants", "-w", "index", wheel).stdout == listed
    assert sorted(listed.split()) == sorted(map(str, Path("index").iterdir()))
    INDEX.write_text('{"variants": []}')
    assert INDEX.name in refusal("variants", "-w", "index", wheel, status=3)


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ('"90_real"', '"120_real"', "120_real"),
        ('"sm90"', '"other"', "`sm90`"),
        ("plugin-api", "x", "plugin-api"),
        ("{", "[", '["unreadable"]'),
    ],
)
def test_check_compares_a_variant_with_the_index(old, new, said):
    variants(with_code(container(80, 90)))
    INDEX.write_text(INDEX.read_text().replace(old, new))
    assert said in errors(variant("sm90"))["variant"]
    INDEX.unlink()
    assert warns("variant", variant("sm90")).subjects == [INDEX.name]
    tool("check", "--strict", variant("sm90"), status=1)


@pytest.mark.parametrize(
    ("old", "new", "subject"),
    [("90_real", "120_real", "sm_120"), ("11.8", "11.0", "11.8"), ("sm90", "other", "label-mismatch")],
)
def test_check_compares_a_variants_properties_with_its_code(old, new, subject):
    variants(with_code(container(80, 90)))
    files = {name: data for name, data in sound(variant("sm90")).items() if not name.endswith("RECORD")}
    files[f"{INFO}/variant.json"] = files[f"{INFO}/variant.json"].replace(old.encode(), new.encode())
    assert fails("variant", shutil.move(pack(files, MANYLINUX), variant("sm90").name)).subjects == [subject]


def test_edits_keep_a_variants_properties_true_or_fail():
    variants("--gpu-arch", "sm_80", with_code(container(80, 90), container(89)))
    wheel = variant("sm80")
    assert "`sm_89`" in refusal("--keep-arch", "sm_80", wheel)
    assert "CUDA 11.0" in refusal("--recompress", "--driver", "550", "--zstd-level", "1", compressible_variant())
    assert "variant.json" in refusal("--remove-file", "variant.json", wheel)
    assert "[variant]" in refusal("--local-version", "x", wheel)
    tool("--strip", wheel)
    tool("check", wheel)


def compressible_variant():
    zeros = b"".join(container(it)[16:80] + bytes(40_000) for it in (80, 90))
    tool("variants", "-w", "zeros", with_code(container(80, 90)[:16] + zeros))
    return next(Path("zeros").glob("*-sm80.whl"))


def test_the_projects_gpus_are_checked_in_the_wheel_that_each_gets():
    variants(with_code(container(80, 86, 120), container(89, 80, size=900)))
    wheels = sorted(Path("index").glob("*.whl"))
    tool("check", "--gpu-arch", "8.0;8.6;8.9;12.0", *wheels)
    tool("check", "--together", "--gpu-arch", "8.0;12.0", *wheels)
    assert fails("gpu-arch", "--gpu-arch", "8.0;9.0", *wheels).subjects == ["sm_90"], "only the non-variant wheel fails"
    tool("check", "--driver", "535", *wheels)


def test_a_variant_is_checked_for_the_gpus_that_select_it():
    variants(with_code(container(80, 87, 90)))
    tool("check", "--strict", "--gpu-arch", "8.7", variant("sm80"))
    variant("sm87").unlink()
    assert warns("gpu-arch", "--gpu-arch", "8.7", variant("sm80")).subjects == ["sm_87"]


def offered():
    return sorted(it.name.split("-", 2)[2].replace(f"-{MANYLINUX}", "") for it in Path("index").glob("*-sm*.whl"))


@pytest.mark.parametrize("is_in_place", [False, True])
def test_a_rebuild_replaces_the_variants_of_the_earlier_build(is_in_place):
    variants(with_code(container(75, 80, 86, 90)), with_code(container(75, 90), abi="cp311-none"))
    before = offered()
    rebuilt = with_code(container(80, 90))
    if is_in_place:
        rebuilt = rebuilt.replace(Path("index", rebuilt))
    tool("variants", "--dry-run", "-w", "index", rebuilt)
    assert offered() == before
    assert list(variants(rebuilt)) == ["sm75", "sm80", "sm90"]
    assert offered() == ["cp311-none-sm75.whl", "cp311-none-sm90.whl", "py3-none-sm80.whl", "py3-none-sm90.whl"]
    tool("check", "--strict", *Path("index").glob("*.whl"))


def test_a_second_run_on_the_same_build_adds_variants():
    wheel = with_code(container(80, 90))
    variants("--gpu-arch", "sm_80", wheel)
    assert list(variants("--gpu-arch", "sm_90", wheel)) == ["sm80", "sm90"] and len(offered()) == 2
