"""Drop cuRAND from the real PyTorch wheel."""

import functools
import http.server
import shutil
import sys
import threading
from pathlib import Path

from tools import common
from tools.recipes.report import passed, wheelfix
from tools.recipes.site import import_torch
from tools.recipes.workspace import Workspace


class QuietHandler(http.server.SimpleHTTPRequestHandler):
    def log_message(self, format: str, *arguments: object) -> None:
        pass


def install_over_http(wheel: Path, target: Path) -> None:
    """uv validates the zip headers strictly only when it streams a wheel."""
    handler = functools.partial(QuietHandler, directory=str(wheel.parent))
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/{wheel.name}"
        options = ["--no-cache", "--no-index", "--no-deps", "--python", sys.executable]
        try:
            common.run("uv", "pip", "install", *options, "--target", target, url, env={"NO_PROXY": "127.0.0.1"})
        finally:
            server.shutdown()


def run(workspace: Workspace) -> None:
    renamed = Path(shutil.copy(workspace.torch, workspace.work / "torch.whl"))
    wheelfix("--remove-needed", "libcurand.so.10", renamed)
    wheel = renamed.rename(workspace.work / workspace.torch.name)

    site = workspace.install(wheel, workspace.stock)
    (site / "nvidia/cu13/lib/libcurand.so.10").unlink()
    import_torch(site).expect_all_from(site, "libtorch_cuda", "libcublas")

    target = workspace.work / "target"
    strictly = ["--validate-record", "all", "--no-compile-bytecode"]
    common.run(sys.executable, "-m", "installer", *strictly, "--destdir", target, wheel)
    passed("`installer --validate-record all` accepts the wheel")
    shutil.rmtree(target)
    install_over_http(wheel, target)
    passed("uv installs it over HTTP")
