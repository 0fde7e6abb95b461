"""The recipes of docs/recipes.md, run on real wheels. Each module has a `run` that takes a Workspace."""
