import subprocess

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class Compile(BuildHookInterface):
    def initialize(self, version: str, build_data: dict) -> None:
        subprocess.run(["gcc", "-shared", "-fPIC", "ext.c", "-ldep", "-o", "ext.so"], check=True)
        build_data.update(infer_tag=True, pure_python=False, force_include={"ext.so": "demo/ext.so"})
