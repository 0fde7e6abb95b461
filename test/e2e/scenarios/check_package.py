"""`wheelfix check`: the rules about the archive, its metadata and its files."""

from pathlib import Path

from gate import NEEDS_GLIBC_2_25, members, plain, replace_in, tagged, write_zip
from kit import EXT, GIVES_G, INFO, PLAIN, cc, lib, pack

from .inputs import MAIN, noise
from .transcript import scenario


@scenario("check")
def archive(wheelfix):
    """archive: data after the end of the zip"""
    wheel = plain()
    wheel.write_bytes(wheel.read_bytes() + b"\0")
    wheelfix("check", wheel)


@scenario("check")
def record(wheelfix):
    """record: one file was changed, one added and one deleted"""
    wheel = plain({"demo/changed.py": b"x = 1", "demo/deleted.py": b""})
    files = members(wheel) | {"demo/changed.py": b"x = 2", "demo/added.py": b""}
    del files["demo/deleted.py"]
    wheelfix("check", write_zip(wheel, files))


@scenario("check")
def metadata(wheelfix):
    """metadata: a version mismatch, an invalid requirement, an invalid entry point and a renamed file"""
    wheelfix("check", replace_in(plain(), f"{INFO}/METADATA", b"Version: 1.0", b"Version: 1.1"))
    wheelfix("check", plain(requires=["torch; linux"]))
    wheelfix("check", plain({f"{INFO}/entry_points.txt": b"[console_scripts]\ndemo = demo.cli\n"}))
    wheelfix("check", plain().rename("demo.whl"))


@scenario("check")
def tag_too_old(wheelfix):
    """tag: a symbol is too new for the tag"""
    wheelfix("check", pack({EXT: lib("ext.so", NEEDS_GLIBC_2_25, "-U_FORTIFY_SOURCE")}, "manylinux_2_17_x86_64"))


@scenario("check")
def tag_wrong(wheelfix):
    """tag: tags that PyPI rejects, or that are for another platform"""
    for platform in "linux_x86_64", "any", "manylinux_2_28_aarch64", "musllinux_1_2_x86_64":
        wheelfix("check", plain(platform=platform))


@scenario("check")
def symlink(wheelfix):
    """symlink: a symlink was stored as a text file"""
    wheelfix("check", plain({"demo/libdep.so.1": lib("libdep.so.1", GIVES_G), "demo/libdep.so": b"libdep.so.1"}))


@scenario("check")
def requirement_conflict(wheelfix):
    """requirement: the wheel and one of its requirements need different versions of a package"""
    frame = pack({"frame.py": b""}, "any", "frame", ["base==1.0"])
    wheelfix("check", "--with", frame, plain(requires=["frame", "base>=2"]))


@scenario("check")
def requirement_warnings(wheelfix):
    """requirement: two packages install one library; the wheels of a release have different requirements"""
    wheelfix("check", plain(requires=["nvidia-nccl-cu12", "nvidia-nccl-cu13"]))
    wheelfix("check", plain(requires=["numpy<2"], abi="cp311-cp311"), plain(requires=["numpy"], abi="cp312-cp312"))


@scenario("check")
def size(wheelfix):
    """size"""
    files = {"demo/weights.bin": noise(400), "demo/vocabulary.bin": noise(100)}
    wheelfix("check", "--max-size", "100KiB", plain(files))


@scenario("check")
def executable(wheelfix):
    """executable"""
    wheelfix("check", plain({"demo/tool": cc("tool", MAIN).read_bytes()}))


@scenario("check")
def duplicate(wheelfix):
    """duplicate"""
    library = lib("libdep.so.1", GIVES_G)
    wheelfix("check", plain({"demo/libdep.so": library, "demo/libdep.so.1": library}))


@scenario("check")
def debug_info(wheelfix):
    """debug-info"""
    wheelfix("check", tagged({EXT: lib("ext.so", PLAIN + '__asm__(".section .debug_info; .zero 1 << 16; .text");')}))


@scenario("check")
def invalid_input(wheelfix):
    """No wheel, a file that is not a zip, and an invalid baseline"""
    wheelfix("check")
    Path("page.whl").write_text("<html><body>404 Not Found</body></html>\n")
    wheelfix("check", "page.whl")
    Path("baseline.json").write_text("[]")
    wheelfix("check", "--baseline", "baseline.json", plain())
