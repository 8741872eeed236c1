"""Observers that let a person see an evaluation: as a video, or live in a browser."""

import logging
import math
import time
from collections.abc import Generator
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tenonlab.base.errors import RunError
from tenonlab.base.progress import progress_bar
from tenonlab.base.schema import blame
from tenonlab.env import ManagerBasedRLEnv
from tenonlab.observer import Observer
from tenonlab.sim.view.camera import Camera
from tenonlab.sim.view.opengl import find_backend
from tenonlab.sim.view.stage import Frame, Stage
from tenonlab.sim.view.video import VideoFile
from tenonlab.sim.view.web import WebPage

_MAX_FRAME_RATE = 30  # Hz
_MIN_FILMED_ENVS = 16  # Episodes may end early, so more are filmed than a video should need.
_PAUSE_POLL_PERIOD = 0.05  # s

_log = logging.getLogger("tenonlab")


class _FrameObserver(Observer):
    """Takes frames of some envs, each until its first episode ends.

    Frames follow the physics and not the steps, because a step of a hierarchical task is too long
    for a smooth picture.
    """

    frame_dt: float
    """The simulated time between two frames, in s."""
    _followed: list[int]

    def after_physics(self, env: ManagerBasedRLEnv, dt: float) -> None:
        self._advances += 1
        if self._advances % self._advances_per_frame:
            return
        for index in list(self._followed):
            frame = _frame_of(env, index)
            if frame.is_finite:
                self._take(index, frame)

    def step(self, env: ManagerBasedRLEnv) -> None:
        done = env.termination_manager.dones.tolist()
        self._followed = [index for index in self._followed if not done[index]]

    def _follow(self, env: ManagerBasedRLEnv, count: int) -> None:
        """Start on the first `count` envs."""
        advance_dt = env.action_manager.substeps_per_apply * env.physics_dt
        self._advances = 0
        self._advances_per_frame = math.ceil(1 / (_MAX_FRAME_RATE * advance_dt) - 1e-6)
        self.frame_dt = self._advances_per_frame * advance_dt
        self._followed = list(range(count))

    def _take(self, index: int, frame: Frame) -> None:
        raise NotImplementedError


class _Clip(NamedTuple):
    """One episode of a video."""

    stage: Stage
    frames: list[Frame]


class Video(_FrameObserver):
    """Films the first episodes, one after another. `write` draws and saves them.

    Args:
        path: An .mp4 or .gif file.
        seconds: The greatest length of the video, in s.
    """

    def __init__(self, path: Path, seconds: float) -> None:
        with blame("video"):
            self._file = VideoFile(path)
        find_backend()
        self._seconds = seconds
        self._clips: list[_Clip] = []

    def begin(self, env: ManagerBasedRLEnv) -> None:
        if self._clips and self._frame_count * self.frame_dt >= self._seconds:
            wanted = 0
        else:
            wanted = max(_MIN_FILMED_ENVS, math.ceil(self._seconds / env.max_episode_length_s))
        self._follow(env, min(env.num_envs, wanted))
        self._frames = {index: [_frame_of(env, index)] for index in self._followed}
        if not self._clips:
            _stage_of(env, 0, _frame_of(env, 0))  # So that a mistake in task.view shows now.

    def end(self, env: ManagerBasedRLEnv) -> None:
        max_frames = math.ceil(self._seconds / self.frame_dt - 1e-6)
        for index, (first, *frames) in self._frames.items():
            room = max_frames - self._frame_count
            if room > 0 and frames and first.is_finite:
                self._clips.append(_Clip(_stage_of(env, index, first), frames[:room]))

    def write(self) -> None:
        """Draw the frames that were taken, and save the video."""
        if not self._clips:
            raise RunError(
                "There is nothing to film: every episode ended at once. "
                "Look at the summary and its faults."
            )
        size = self._clips[0].stage.cfg.size
        with closing(self._pictures()) as pictures:
            self._file.write(pictures, size, 1 / self.frame_dt)
        _log.info("Video: %s", self._file.path)

    @property
    def _frame_count(self) -> int:
        return sum(len(clip.frames) for clip in self._clips)

    def _take(self, index: int, frame: Frame) -> None:
        self._frames[index].append(frame)
        if len(self._frames[index]) > self._seconds / self.frame_dt + 1:
            self._followed.remove(index)

    def _pictures(self) -> Generator[np.ndarray, None, None]:
        with progress_bar("Drawing the video", self._frame_count) as advance:
            for stage, frames in self._clips:
                with closing(Camera(stage)) as camera:
                    for frame in frames:
                        stage.show(frame, self.frame_dt)
                        yield camera.picture()
                        advance(1)


class WebViewer(_FrameObserver):
    """Shows the first env in a browser, and holds the run to the pace that the page asks for.

    Args:
        host: The address to listen on.
        port: The port to listen on, or else the next that is free.
    """

    def __init__(self, host: str, port: int) -> None:
        self.page = WebPage(host, port)
        self._episode = 0

    def begin(self, env: ManagerBasedRLEnv) -> None:
        self._follow(env, 1)
        self._stage = _stage_of(env, 0, _frame_of(env, 0))
        self._frame_due = time.monotonic()
        self._episode += 1
        self.page.show(self._stage)
        self.page.tell(f"**{env.cfg.task.name}**, episode {self._episode}")
        if self._episode == 1:
            _log.info("Watch at %s (Ctrl-C stops)", self.page.url)

    def close(self) -> None:
        """Stop serving the page."""
        self.page.close()

    def _take(self, index: int, frame: Frame) -> None:
        while (speed := self.page.speed) == 0:
            time.sleep(_PAUSE_POLL_PERIOD)
        # Time that was lost, to a pause or a slow machine, is not made up by rushing.
        now = time.monotonic()
        self._frame_due = max(self._frame_due + self.frame_dt / speed, now)
        time.sleep(self._frame_due - now)
        self._stage.show(frame, self.frame_dt)
        self.page.show(self._stage)


def _frame_of(env: ManagerBasedRLEnv, index: int) -> Frame:
    markers = []
    for term in env.command_manager.terms.values():
        markers += term.instance.markers(index)
    return Frame.of(env.scene, index, markers)


def _stage_of(env: ManagerBasedRLEnv, index: int, first: Frame) -> Stage:
    return Stage(env.scene, env.cfg.task.view, index, first)
