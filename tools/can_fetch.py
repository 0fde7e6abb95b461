"""can_fetch.py DEPENDENCY: exits with 0 if its Meson wrap is at hand or its site answers within seconds."""

import configparser
import sys
import urllib.request
from pathlib import Path

SUBPROJECTS = Path(__file__).resolve().parent.parent / "subprojects"


def main(dependency: str) -> None:
    wrap = configparser.ConfigParser(interpolation=None)
    if not wrap.read(SUBPROJECTS / f"{dependency.lower()}.wrap"):
        sys.exit(f"{dependency} has no wrap")
    source = wrap["wrap-file"]
    if (SUBPROJECTS / source["directory"]).exists() or (
        SUBPROJECTS / "packagecache" / source["source_filename"]
    ).exists():
        return
    try:
        urllib.request.urlopen(source["source_url"], timeout=5).close()
    except OSError as error:
        sys.exit(f"the wrap of {dependency} cannot be fetched from {source['source_url']}: {error}")


if __name__ == "__main__":
    main(sys.argv[1])
