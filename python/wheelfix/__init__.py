"""wheelfix is a native executable. This package only lets `python -m wheelfix` run it."""
