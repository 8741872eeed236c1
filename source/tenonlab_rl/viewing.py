"""Watchers that let a person see an evaluation: as a video, or live in a browser."""

import logging
import math
import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import numpy as np

from tenonlab.base.errors import RunError
from tenonlab.base.progress import progress_bar
from tenonlab.base.schema import blame
from tenonlab.env import ManagerBasedRLEnv
from tenonlab.sim.view.camera import Camera
from tenonlab.sim.view.opengl import find_backend
from tenonlab.sim.view.stage import Frame, Stage
from tenonlab.sim.view.video import VideoFile
from tenonlab.sim.view.web import WebPage

_MOST_FRAMES_A_SECOND = 30
_MOST_EPISODES = 16

_log = logging.getLogger("tenonlab")


class _Spectator:
    """Takes frames of some envs' first episodes of a round. A step may span several, as in a hierarchical task."""

    def _follow(self, env: ManagerBasedRLEnv, indices: range) -> None:
        tick = env.action_manager.substeps_per_apply * env.physics_dt
        self._ticks, self._ticks_a_frame = 0, math.ceil(1 / (_MOST_FRAMES_A_SECOND * tick) - 1e-6)
        self._env, self._running, self.frame_dt = env, list(indices), self._ticks_a_frame * tick
        env.scene.spectators.append(self._tick)

    def step(self, env: ManagerBasedRLEnv) -> None:
        done = env.termination_manager.dones.tolist()
        self._running = [index for index in self._running if not done[index]]

    def end(self, env: ManagerBasedRLEnv) -> None:
        env.scene.spectators.remove(self._tick)

    def _tick(self) -> None:
        self._ticks += 1
        for index in self._running if self._ticks % self._ticks_a_frame == 0 else ():
            if (frame := self._frame(index)).is_finite:
                self._take(index, frame)

    def _frame(self, index: int) -> Frame:
        terms = [term.instance for term in self._env.command_manager.terms.values()]
        return Frame.of(
            self._env.scene, index, [marker for term in terms for marker in term.markers(index)]
        )

    def _stage(self, index: int) -> Stage:
        return Stage(self._env.scene, self._env.cfg.task.view, index, self._frame(index))

    def _take(self, index: int, frame: Frame) -> None:
        raise NotImplementedError


class Video(_Spectator):
    """The evaluation's first episodes, one after another, for `seconds` at most. `write` draws and saves them."""

    def __init__(self, path: Path, seconds: float) -> None:
        with blame("video"):
            self._file, self._seconds = VideoFile(path), seconds
        find_backend()
        self._episodes: list[tuple[Stage, list[Frame]]] = []

    def begin(self, env: ManagerBasedRLEnv) -> None:
        filmed = sum(len(frames) for _, frames in self._episodes)
        full = filmed and filmed * self.frame_dt >= self._seconds
        # Episodes may end early, so there are spares.
        wanted = max(_MOST_EPISODES, math.ceil(self._seconds / env.max_episode_length_s))
        self._follow(env, range(0 if full else min(env.num_envs, wanted)))
        self._round = {index: [self._frame(index)] for index in self._running}
        if not self._episodes:
            self._stage(0)  # So that a mistake in task.view shows now.

    def end(self, env: ManagerBasedRLEnv) -> None:
        super().end(env)
        left = math.ceil(self._seconds / self.frame_dt - 1e-6) - sum(
            len(frames) for _, frames in self._episodes
        )
        for index, (first, *frames) in self._round.items():
            if left > 0 and frames and first.is_finite:
                self._episodes.append(
                    (Stage(env.scene, env.cfg.task.view, index, first), frames[:left])
                )
                left -= len(frames)

    def write(self) -> None:
        if not self._episodes:
            raise RunError(
                "There is nothing to film: every episode ended at once. Look at the summary and its faults."
            )
        with closing(self._pictures()) as pictures:  # type: ignore[type-var]
            self._file.write(pictures, self._episodes[0][0].cfg.size, 1 / self.frame_dt)
        _log.info("Video: %s", self._file.path)

    def _take(self, index: int, frame: Frame) -> None:
        self._round[index].append(frame)
        if len(self._round[index]) > self._seconds / self.frame_dt + 1:
            self._running = [other for other in self._running if other != index]

    def _pictures(self) -> Iterator[np.ndarray]:
        with progress_bar(
            "Drawing the video", sum(len(frames) for _, frames in self._episodes)
        ) as advance:
            for stage, frames in self._episodes:
                with closing(Camera(stage)) as camera:
                    for frame in frames:
                        stage.show(frame, self.frame_dt)
                        yield camera.picture()
                        advance(1)


class WebViewer(_Spectator):
    """Shows the first env in a browser, and holds the evaluation to the pace that the page asks for."""

    def __init__(self, host: str, port: int) -> None:
        self.page, self._episode = WebPage(host, port), 0

    def begin(self, env: ManagerBasedRLEnv) -> None:
        self._follow(env, range(1))
        self._shown, self._due, self._episode = self._stage(0), time.monotonic(), self._episode + 1
        self.page.show(self._shown)
        self.page.tell(f"**{env.cfg.task.name}**, episode {self._episode}")
        if self._episode == 1:
            _log.info("Watch at %s (Ctrl-C stops)", self.page.url)

    def close(self) -> None:
        self.page.close()

    def _take(self, index: int, frame: Frame) -> None:
        while (speed := self.page.speed) == 0:
            time.sleep(0.05)
        # Time that was lost, to a pause or a slow machine, is not made up by rushing.
        self._due = max(self._due + self.frame_dt / speed, now := time.monotonic())
        time.sleep(self._due - now)
        self._shown.show(frame, self.frame_dt)
        self.page.show(self._shown)
