"""Promote a PyTorch wheel to PyPI, which accepts no local version."""

from tools.common import EDITWHEEL, program
from tools.common import run as run_command
from tools.recipes.publishing import expect_accepted, expect_same_as_published
from tools.recipes.report import wheelfix
from tools.recipes.workspace import Workspace

CLASSIFIER = "Private :: Do Not Upload"


def run(workspace: Workspace) -> None:
    # The published wheel is the script's output, so another tool recreates its input.
    published = workspace.torch
    built = workspace.work / published.name.replace("2.11.0", "2.11.0+cu130")
    changes = ["--version", "2.11.0+cu130", "--add-classifier", CLASSIFIER]
    run_command(program(EDITWHEEL), "edit", *changes, "-o", built, published)

    out = workspace.work / "pypi"
    wheelfix("--set-version", "2.11.0", "--remove-metadata", "Classifier=Private*", "-w", out, built)
    (wheel,) = out.iterdir()
    expect_same_as_published(wheel, published)
    expect_accepted(wheel, workspace.work)
