"""Computes a * x + y on a GPU."""

from saxpy._gpu import gpu_count, saxpy

__all__ = ["gpu_count", "saxpy"]
