"""Holds the gate against the real loader, on published wheels."""
