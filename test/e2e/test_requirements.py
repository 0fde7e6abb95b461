"""Installers accept what `--add-requires` writes. The `packaging` library is the reference."""

import email
import random
from pathlib import Path

import pytest
from gate import plain
from kit import INFO, pack, refusal, requirements, sound, tool
from packaging.markers import UndefinedComparison, UndefinedEnvironmentName
from packaging.metadata import Metadata
from packaging.requirements import InvalidRequirement, Requirement
from pythons import environment, pip, site_of

# Each list has valid choices, and then invalid ones.
NAMES = ["torch", "A.b_c-1", "x"], ["torch-", "_a", "a b", ""]
EXTRAS = ["", "", "[cuda]", "[ a , b ]", "[]"], ["[a b]", "[a,]", "[a"]
RELATIONS = ["==", "!=", ">=", "<", "~=", "<=", ">"], ["=", "=>", ""]
VERSIONS = (
    ["1.0", "2.1.3", "1!2.0", "1.0rc1", "1.0.post1.dev2", "v1.0", "1.0-1", "1.0.ALPHA.2"],
    ["2", "2.*", "2.1+cu121", "2.x", "1.0rc1.*", "1..0", "2.1+", "*"],
)
COMMAS = [",", " , "], [" ", ",,", ";"]
MARKERS = (
    ["sys_platform == 'linux'", '"x86" in platform_machine', "python_version>='3.9'", "os_name not in 'nt'"],
    ["sys_platform == linux", "linux", "python_version = '3'", "nothing == 'x'", "os_name notin 'nt'"],
)
JOINTS = [" and ", " or "], [" ", " && ", " and and "]


def random_requirement(generator):
    def pick(choices):
        return generator.choice(choices[generator.random() < 0.08])

    def series(item, joints, most):
        return "".join((pick(joints) if i else "") + item() for i in range(generator.randint(0, most)))

    specifier = series(lambda: pick(RELATIONS) + generator.choice(["", " "]) + pick(VERSIONS), COMMAS, 3)
    specifier = generator.choice(["{}", "{}", " {}", " ({})"]).format(specifier)
    marker = series(lambda: generator.choice(["{}", "({})"]).format(pick(MARKERS)), JOINTS, 2)
    return pick(NAMES) + pick(EXTRAS) + specifier + (f"; {marker}" if marker else "")


def is_accepted(text):
    try:
        marker = Requirement(text).marker
        if marker:
            marker.evaluate()
    except (InvalidRequirement, UndefinedComparison, UndefinedEnvironmentName):
        return False
    return True


@pytest.mark.parametrize("seed", range(4))
def test_a_requirement_is_accepted_if_and_only_if_packaging_accepts_it(seed):
    generator, wheel = random.Random(seed), pack({"demo.py": b""}, "any")
    texts = [random_requirement(generator) for _ in range(150)]
    verdicts = {
        text: tool(f"--add-requires={text}", "--dry-run", wheel, status=(0, 2)).returncode == 0 for text in texts
    }
    assert [text for text in texts if verdicts[text] != is_accepted(text)] == []
    assert 30 < sum(verdicts.values()) < 120


def test_a_refused_requirement_changes_nothing():
    assert "numpy>=1.0 <2" in refusal("--add-requires", "numpy>=1.0 <2", plain(), status=2)


def test_a_new_extra_is_declared():
    pack({"other.py": b""}, "any", "other")
    wheel = plain()
    tool("--add-requires", 'other; extra == "Cuda_12"', wheel)
    metadata = sound(wheel)[f"{INFO}/METADATA"]
    Metadata.from_email(metadata, validate=True)
    assert email.message_from_bytes(metadata).get_all("Provides-Extra") == ["cuda-12"]
    prefix = environment()
    pip(prefix, "install", "--no-index", "--find-links", ".", f"{wheel}[cuda-12]")
    assert (site_of(prefix) / "other.py").exists()


def test_a_pure_wheel_gets_only_the_edits_that_apply_to_it():
    wheel = pack({"demo.py": b""}, "any")
    done = tool("bundle", "--allow-pure-python-wheel", "--strip", "--add-requires", "numpy", wheel)
    assert requirements(Path(done.stdout.strip())) == ["numpy"]
