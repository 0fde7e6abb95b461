import os
import sys
from importlib import metadata

if __name__ == "__main__":
    # A bundled wheel has the executable in site-packages and a launcher in bin/. Otherwise it is in bin/ itself.
    programs = sorted(
        (file for file in metadata.files("wheelfix") or [] if file.name == "wheelfix"), key=lambda file: len(file.parts)
    )
    os.execv(str(programs[0].locate()), ["wheelfix", *sys.argv[1:]])
