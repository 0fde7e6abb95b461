"""wheelfix is a native program. This package only lets `python -m wheelfix` run it."""
