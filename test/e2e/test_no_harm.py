"""Exit 0 means that nothing broke: random edits and bundles of random wheels, verified with the real loader.

The output must also survive the next tool that a packager runs on it.
"""

import os
import random
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest
from kit import caller, cc, install, lib, pack, rpath, runpath, sh, tool, versioned
from needs import needs
from shapes import LINKERS, NEXT_TOOLS

DIRECTORIES = ["demo", "demo/lib", "demo/cpu", "demo/gpu", "demo.libs"]
NAMES = ["liba.so", "libb.so.1", "libc3.so", "libd.so.2", "libcudart.so.12"]
SEEDS = int(os.environ.get("WHEELFIX_SEEDS", "24"))


class Shape:
    """Libraries in the wheel and in host/, some with the same name, that find one another in various ways.

    Each returns a number of its own plus those of the libraries that it uses, so a wrong copy shows.
    """

    def __init__(self, generator):
        self.random = generator
        self.libraries = []
        for index, name in enumerate(NAMES):
            version = [versioned(f"V{index}")] if generator.random() < 0.3 else []
            below = list(self.libraries)
            directories = generator.sample(DIRECTORIES, generator.choice([1, 1, 2]))
            for directory in ["../host"] if generator.random() < 0.2 else directories:
                self.libraries.append(self.build(directory, name, f"f{index}", below, version))
        self.roots = [
            self.build(generator.choice(DIRECTORIES[:4]), f"ext{i}.so", "f", self.libraries, []) for i in range(2)
        ]
        self.roots.append(self.build("demo", "program", "f", self.libraries, []))

    def build(self, directory, name, function, below, flags):
        path = Path(os.path.abspath(f"tree/{directory}/{name}"))
        needed = list(
            {it.name: it for it in self.random.sample(below, min(len(below), self.random.randint(0, 3)))}.values()
        )
        used = [f"f{NAMES.index(it.name)}" for it in needed if self.random.random() < 0.7]
        source = "".join(f"int {it}(void);" for it in used)
        total = " + ".join([str(self.random.randrange(10**6)), *(f"{it}()" for it in used)])
        source += f"int {function}(void) {{ return {total}; }}"
        # Now and then a file relies on the path that it inherits, or on what is loaded already.
        reached = [it for it in needed if self.random.random() < 0.9] + self.random.sample(below, min(len(below), 1))
        entries = [self.entry(path, it) for it in reached]
        flags = [*flags, "-g", *needed, "-Wl,--allow-shlib-undefined", f"-fuse-ld={self.random.choice(LINKERS)}"]
        if entries:
            flags.append(self.random.choice([rpath, runpath])(":".join(entries)))
        if name != "program":
            return lib(path, source, *flags)
        flags.append(self.random.choice(["-pie", "-no-pie"]))
        return cc(path, f'#include <stdio.h>\n{source} int main(void) {{ printf("%d", f()); }}', *flags)

    @staticmethod
    def entry(file, target):
        if target.parent.name == "host" or file.parent.name == "host":
            return os.path.abspath("host")
        return "$ORIGIN/" + os.path.relpath(target.parent, file.parent)

    def wheel(self):
        return pack({str(it.relative_to("tree")): it for it in sorted(Path("tree").rglob("*")) if it.is_file()})

    def results(self, site):
        """Returns the output of each top-level binary that works."""
        found = {}
        for root in self.roots:
            path = site / root.relative_to(Path("tree").resolve())
            command = [path] if root.name == "program" else [caller(), path, "f"]
            done = subprocess.run(command, capture_output=True, env={"LD_BIND_NOW": "1"})
            if done.returncode == 0:
                found[root.name] = done.stdout
        return found

    def random_command(self):
        choose, name = self.random.choice, self.random.choice(NAMES)
        member = str(choose(self.libraries).relative_to(Path.cwd())).removeprefix("tree/")
        edits = [
            ["--strip"],
            ["--remove-needed", name],
            ["--remove-file", member],
            ["--remove-rpath"],
            ["--shrink-rpath"],
            ["--force-rpath"],
            ["--set-rpath", choose(["$ORIGIN", "$ORIGIN/lib:$ORIGIN/../lib", "$ORIGIN/../gpu:$ORIGIN/cpu"])],
            ["--add-rpath", "$ORIGIN/../gpu"],
            ["--set-soname", choose([name, "libother.so"])],
            ["--replace-needed", name, choose(NAMES)],
        ]
        scope = ["--only", choose([name, "ext0.so", "program"])] if self.random.random() < 0.5 else []
        if self.random.random() < 0.6:
            return ["edit", "--modify-vendor", *choose(edits), *scope]
        options = [[], [], ["--strip"], ["--lib-dir", "demo/lib"], ["--keep-name", "*"], ["--modify-vendor"], edits[1]]
        return ["bundle", *choose(options)]


def run_next_tools(generator, site, untouched):
    """Gives each file that wheelfix wrote to one of the tools, and returns which."""
    chosen = {}
    for path in sorted(it for it in site.rglob("*") if it.is_file()):
        data = path.read_bytes()
        if data.startswith(b"\x7fELF") and data not in untouched:
            chosen[path] = generator.choice(list(NEXT_TOOLS))
            sh(*NEXT_TOOLS[chosen[path]], path)
    return chosen


@contextmanager
def host_hidden():
    os.rename("host", "hidden")
    yield
    os.rename("hidden", "host")


@pytest.mark.parametrize("seed", range(SEEDS))
def test_a_run_is_refused_or_leaves_what_worked_working(seed):
    needs(*NEXT_TOOLS, *(f"ld.{it}" for it in LINKERS))
    shape = Shape(random.Random(seed))
    Path("host").mkdir(exist_ok=True)
    wheel = shape.wheel()
    original = wheel.read_bytes()
    site = install(wheel, site="before")
    untouched = {it.read_bytes() for it in site.rglob("*") if it.is_file()}
    here = shape.results(site)
    with host_hidden():
        anywhere = shape.results(site)
    for _ in range(12):
        command = shape.random_command()
        done = tool(*command, "-w", "out", wheel, status=(0, 1))
        assert wheel.read_bytes() == original
        if done.returncode == 1:
            assert not list(Path().glob("out/*")), command
            continue
        # An edit may remove a path that exists only on the build host. `bundle` must copy the libraries from it.
        before = here if command[0] == "bundle" else anywhere
        site = install(*Path("out").iterdir())
        with host_hidden():
            after = shape.results(site)
        assert {root: after.get(root) for root in before} == before, f"{command}: {done.stderr}"
        chosen = run_next_tools(shape.random, site, untouched)
        with host_hidden():
            assert shape.results(site) == after, f"{command}, then {chosen}"
        shutil.rmtree("out")
        shutil.rmtree(site)
