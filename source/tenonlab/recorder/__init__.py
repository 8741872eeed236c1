"""Recording episodes as an HDF5 dataset in Isaac Lab's layout."""

from tenonlab.recorder.manager import RecorderManager, record

__all__ = ["RecorderManager", "record"]
