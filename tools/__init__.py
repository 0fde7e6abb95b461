"""The scripts that implement the `./dev` commands."""
