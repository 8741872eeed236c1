"""The report's charts, and its cut through the parts."""

from collections.abc import Sequence
from typing import NamedTuple
from xml.etree.ElementTree import Element

import numpy as np

from tenonlab_tasks.assembly.cell.assembly import Assembly
from tenonlab_tasks.assembly.cell.grasp import hand_axes
from tenonlab_tasks.assembly.parts import sections
from tenonlab_tasks.assembly.report.chart import Chart
from tenonlab_tasks.assembly.report.episodes import Episode
from tenonlab_tasks.assembly.report.markup import tag
from tenonlab_tasks.assembly.report.rates import by_goal_error

MM = 1e-3  # m
PERCENTILES = (5, 50, 95)


class Player(NamedTuple):
    """The policy or a baseline. All play the same episodes."""

    title: str
    style: str
    """The CSS class of its colour."""
    episodes: list[Episode]


def time_to_seat(players: Sequence[Player], step_seconds: float) -> Element:
    times = _times(players, step_seconds)
    chart = Chart("time (s)", times[-1], "seated (%)", 100)
    for player in players:
        seconds = np.array([episode.seconds_to_seat or np.inf for episode in player.episodes])
        shares = (seconds <= times[:, None] + step_seconds / 2).mean(axis=1)
        chart.line(times, 100 * shares, player.style)
    caption = "The episodes that are seated by each time, and stay so."
    return _figure(chart.svg, caption, players)


def force_against_time(players: Sequence[Player], step_seconds: float) -> Element:
    times = _times(players, step_seconds)
    spreads = [_force_percentiles(player.episodes) for player in players]
    greatest = max(spread.max(initial=0.0) for spread in spreads)
    chart = Chart("time (s)", times[-1], "contact force (N)", greatest)
    for player, (low, median, high) in zip(players, spreads, strict=True):
        own_times = times[1 : len(median) + 1]
        chart.band(own_times, low, high, player.style)
        chart.line(own_times, median, player.style)
    caption = "The greatest force of each step: the median, and a band that holds 90% of episodes."
    return _figure(chart.svg, caption, players)


def success_against_goal_error(players: Sequence[Player]) -> Element:
    curves = [by_goal_error(player.episodes) for player in players]
    greatest = max(error for curve in curves for error, _ in curve) / MM
    chart = Chart("the goal's error, sideways (mm)", 1.05 * greatest, "seated (%)", 100)
    for player, curve in zip(players, curves, strict=True):
        errors = [error / MM for error, _ in curve]
        rates = [rate for _, rate in curve]
        chart.line(errors, [100 * rate.share for rate in rates], player.style)
        for error, rate in zip(errors, rates, strict=True):
            chart.line([error, error], 100 * np.array(rate.interval), f"{player.style} thin")
            tooltip = f"{rate.successes} of {rate.trials}, at a mean of {error:.2f} mm"
            chart.dot(error, 100 * rate.share, tooltip, player.style)
    caption = "The episodes in groups of equal size, each with its 95% confidence interval."
    return _figure(chart.svg, caption, players)


def section(assembly: Assembly) -> Element:
    """An upright cut through the seated parts at the grasp, with a scale."""
    across, closing, up = hand_axes(assembly.grasp.yaw)
    origin = (assembly.grasp.pos @ across) * across
    axes = np.array([closing, up, across])
    cuts = {
        role: sections.cut(mesh, origin, axes) * (1, -1) / MM  # SVG's y points down.
        for role, mesh in (("socket", assembly.socket), ("plug", assembly.plug))
    }
    points = np.vstack([np.zeros((1, 2)), *(cut.reshape(-1, 2) for cut in cuts.values())])
    left, top = points.min(axis=0)
    width, height = np.ptp(points, axis=0)
    title = f"A cut through {assembly.name}"
    box = f"{left:.2f} {top:.2f} {width:.2f} {height:.2f}"
    svg = tag("svg", viewBox=box, role="img", aria_label=title, class_="section")
    svg.extend(tag("path", d=_filled(cut), class_=role) for role, cut in cuts.items())
    caption = f"Seated, and cut through the grasp. The picture is {height:.1f} mm high."
    return _figure(svg, caption, [Player(role, role, []) for role in ("plug", "socket")])


def _filled(segments: np.ndarray) -> str:
    """Segments (N, 2, 2) need not join: each bounds a strip to the right, and strips cancel."""
    right = segments[..., 0].max(initial=0.0)
    strips = (
        f"M{x0:.3f} {y0:.3f}L{x1:.3f} {y1:.3f}H{right:.3f}V{y0:.3f}Z"
        for x0, y0, x1, y1 in segments.reshape(-1, 4)
    )
    return "".join(strips)


def _times(players: Sequence[Player], step_seconds: float) -> np.ndarray:
    steps = max(len(episode.forces) for player in players for episode in player.episodes)
    return step_seconds * np.arange(steps + 1)


def _force_percentiles(episodes: Sequence[Episode]) -> np.ndarray:
    """(3, T) N, over the sound episodes that still run at each step."""
    sound = [episode.forces for episode in episodes if not episode.faulted]
    forces = np.full((len(sound), max(map(len, sound))), np.nan)
    for row, own in zip(forces, sound, strict=True):
        row[: len(own)] = own
    return np.nanpercentile(forces, PERCENTILES, axis=0)


def _figure(svg: Element, caption: str, keys: Sequence[Player]) -> Element:
    legend = [tag("span", key.title, class_=f"key {key.style}") for key in keys]
    return tag("figure", svg, tag("figcaption", tag("div", *legend), caption))
