"""The episodes that are running, in main memory."""

import numpy as np

from tenonlab.recorder.entries import Entries


class EpisodeBuffers:
    """For each entry, one array of shape (num_envs, steps, ...), which episodes use in turn.

    Args:
        steps: The room to begin with. It doubles whenever an episode needs more.
    """

    def __init__(self, steps: int) -> None:
        self._room = steps
        self._arrays: dict[str, np.ndarray] = {}

    def write(self, entries: Entries, envs: np.ndarray, steps: np.ndarray) -> None:
        """Store the rows `envs` of each entry, each at its own of `steps`."""
        if steps.max(initial=0) >= self._room:
            self._room *= 2
            for name, array in self._arrays.items():
                self._arrays[name] = np.concatenate([array, np.empty_like(array)], axis=1)
        for name, tensor in entries.items():
            values = tensor.detach().cpu().numpy()
            if name not in self._arrays:
                shape = (len(values), self._room, *values.shape[1:])
                self._arrays[name] = np.empty(shape, values.dtype)
            self._arrays[name][envs, steps] = values[envs]

    def read(self, env: int, steps: int) -> dict[str, np.ndarray]:
        """Views of one env's first steps, which its next episode overwrites."""
        return {name: array[env, :steps] for name, array in self._arrays.items()}
