"""Compares `wheelfix check` with the real loader, on published wheels."""
