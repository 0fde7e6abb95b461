"""Runs the libFuzzer targets, one at a time, and fails if any finds a crash, a hang or an oversized allocation."""

import argparse
import re
import shlex
import sys

from tools.common import ROOT, run

PROGRAMS = ROOT / "build-fuzz/test"
STORE = ROOT / ".cache/fuzz"
TARGETS = ["facts", "edit", "device", "splice", "archive", "metadata", "python", "config"]
CAPS = ["-max_len=16384", "-timeout=10", "-malloc_limit_mb=256", "-rss_limit_mb=2048"]


def fuzz(target: str, seconds: int) -> bool:
    """Prints one row, and returns whether the target found nothing."""
    program, log = PROGRAMS / f"fuzz-{target}", STORE / f"{target}.log"
    flags = [
        *CAPS,
        f"-max_total_time={seconds}",
        "-print_funcs=0",
        "-print_final_stats=1",
        f"-artifact_prefix={STORE}/{target}-",
    ]
    done = run(program, *flags, STORE / "corpus" / target, status=None, env={"UBSAN_OPTIONS": "halt_on_error=1"})
    log.write_text(done.stderr)

    def last(pattern: str) -> str:
        return str(["0", *re.findall(pattern, done.stderr)][-1])

    executions, edges = int(last(r"number_of_executed_units: (\d+)")), int(last(r" cov: (\d+)"))
    print(f"{target:10} {executions:12,} {edges:7,}  {'FOUND' if done.returncode else 'none'}", flush=True)
    if done.returncode:
        for line in re.findall(r"^(?:SUMMARY:|terminate called|  what\(\):|.*Assertion) .*", done.stderr, re.MULTILINE):
            print(f"  {line.strip()}")
        for finding in re.findall(r"Test unit written to (.*)", done.stderr):
            print(f"  to reproduce: {shlex.join([str(program), *CAPS, finding])}")
        print(f"  log: {log}", flush=True)
    return done.returncode == 0


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev fuzz", description=__doc__)
    parser.add_argument("targets", nargs="*", metavar="TARGET", help=f"any of {', '.join(TARGETS)} (default: all)")
    parser.add_argument("--seconds", type=int, default=300, help="time per target (default: 300)")
    options = parser.parse_args()
    if unknown := set(options.targets) - set(TARGETS):
        parser.error(f"unknown target `{min(unknown)}`")
    if options.seconds < 1:
        parser.error("`--seconds` must be at least 1")
    run(sys.executable, ROOT / "test/fuzz/seeds.py", STORE / "corpus", env={"PYTHONPATH": str(ROOT / "test/e2e")})
    print(f"{'target':10} {'executions':>12} {'edges':>7}  findings", flush=True)
    clean = [fuzz(target, options.seconds) for target in options.targets or TARGETS]
    sys.exit(0 if all(clean) else 1)


if __name__ == "__main__":
    main()
