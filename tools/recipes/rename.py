"""Give TransformerEngine's core wheel its CUDA suffix and a tag for every Python."""

from tools import common
from tools.recipes.publishing import expect_accepted, expect_same_as_published
from tools.recipes.report import wheelfix
from tools.recipes.workspace import Workspace


def run(workspace: Workspace) -> None:
    # The published wheel is the script's output, so another tool recreates its input. The script sets the tags in
    # the file name only, so WHEEL still has those of the build.
    (published,) = common.download("transformer-engine-cu13==2.13.0")
    built = workspace.work / published.name.replace("_cu13", "").replace("py3-none", "cp310-cp310")
    common.run(common.program(common.EDITWHEEL), "edit", "--name", "transformer_engine", "-o", built, published)

    out = workspace.work / "pypi"
    edits = ["--set-name", "transformer_engine_cu13", "--python-tag", "py3", "--abi-tag", "none"]
    wheelfix(*edits, "-w", out, built, status=1)
    wheelfix(*edits, "--force", "-w", out, built)
    (wheel,) = out.iterdir()
    expect_same_as_published(wheel, published, apart_from="/WHEEL")
    expect_accepted(wheel, workspace.work)
