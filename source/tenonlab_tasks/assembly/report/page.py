"""The report's text and tables, from the results down to the settings."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib.resources import files
from xml.etree.ElementTree import Element, tostring

import numpy as np

from tenonlab_tasks.assembly.cell.assembly import Assembly
from tenonlab_tasks.assembly.cell.overlap import LARGE_SHARE
from tenonlab_tasks.assembly.cell.resolution import tightness
from tenonlab_tasks.assembly.parts import sections
from tenonlab_tasks.assembly.report import figures
from tenonlab_tasks.assembly.report.endings import Ending, Miss, ending
from tenonlab_tasks.assembly.report.episodes import Episode
from tenonlab_tasks.assembly.report.figures import MM, Player
from tenonlab_tasks.assembly.report.markup import table, tag
from tenonlab_tasks.assembly.report.rates import Rate

GENERATOR = "Tenon Lab report 1"  # with the format's version
MOST_LISTED = 50  # episodes of one ending
_NOTHING_BUT_STYLE = "default-src 'none'; style-src 'unsafe-inline'"


@dataclass(frozen=True, kw_only=True)
class Findings:
    """All that a page shows.

    Attributes:
        players: The policy, and then each baseline.
        overlap: The deepest in the policy's episodes, in m.
        hit_fixture: The share of those that met a fixture. None if there is no fixture.
        settings: The main ones, by their titles.
        config: All of them, as YAML.
    """

    assemblies: Sequence[Assembly]
    players: Sequence[Player]
    step_seconds: float
    overlap: float
    hit_fixture: float | None
    settings: Mapping[str, str]
    config: str


def page(findings: Findings) -> str:
    assemblies = findings.assemblies
    players = findings.players
    name = assemblies[0].name if len(assemblies) == 1 else f"{len(assemblies)} assemblies"
    head = tag(
        "head",
        tag("meta", charset="utf-8"),
        tag("meta", name_="generator", content=GENERATOR),
        tag("meta", name_="viewport", content="width=device-width, initial-scale=1"),
        tag("meta", content=_NOTHING_BUT_STYLE, http_equiv="Content-Security-Policy"),
        tag("title", f"{name}: assembly report"),
        tag("style", files(__package__).joinpath("report.css").read_text(encoding="utf-8")),
    )
    body = tag(
        "body",
        tag("h1", name),
        tag("p", _headline(players), class_="lead"),
        tag("p", "All figures are from simulation, on episodes not trained on.", class_="note"),
        tag("h2", "Results"),
        tag(
            "div",
            tag("div", *_results(players), *_overlap(findings), *_hits(findings)),
            figures.time_to_seat(players, findings.step_seconds),
            figures.force_against_time(players, findings.step_seconds),
            figures.success_against_goal_error(players),
            class_="columns",
        ),
        tag("h2", "The policy's failures"),
        *_failures(findings),
        tag("h2", "The part" if len(assemblies) == 1 else "The parts"),
        _part(assemblies[0]) if len(assemblies) == 1 else _parts(findings),
        tag("h2", "Settings"),
        table((), findings.settings.items()),
        tag(
            "details", tag("summary", "The evaluation's whole config"), tag("pre", findings.config)
        ),
    )
    html = tostring(tag("html", head, body, lang="en"), encoding="unicode", method="html")
    return f"<!DOCTYPE html>\n{html}\n"


def _headline(players: Sequence[Player]) -> str:
    policy, *baselines = players
    rate = Rate.of(policy.episodes)
    text = f"The policy seats {rate.successes} of {rate.trials} episodes."
    for baseline in baselines:
        successes = Rate.of(baseline.episodes).successes
        text += f" The {baseline.title} seats {successes} of the same."
    return text


def _results(players: Sequence[Player]) -> list[Element]:
    columns = [_column(player.episodes) for player in players]
    rows = [(title, *(column[title] for column in columns)) for title in columns[0]]
    note = "A cycle runs from the start above the socket until the plug stays seated, if it does."
    return [table(("", *(player.title for player in players)), rows), tag("p", note, class_="note")]


def _column(episodes: Sequence[Episode]) -> dict[str, str]:
    rate = Rate.of(episodes)
    seconds = [episode.seconds_to_seat for episode in episodes if episode.seconds_to_seat]
    peaks = [episode.forces.max() for episode in episodes if not episode.faulted]
    return {
        "Seated": f"{rate.share:.1%}",
        "95% confidence interval": _interval(rate),
        "Cycle time, mean": f"{np.mean(seconds):.2f} s" if seconds else "none",
        "Cycle time, 95th percentile": f"{np.percentile(seconds, 95):.2f} s" if seconds else "none",
        "Peak force, mean": f"{np.mean(peaks):.1f} N",
        "Peak force, greatest": f"{np.max(peaks):.1f} N",
    }


def _interval(rate: Rate) -> str:
    return "{:.1%} to {:.1%}".format(*rate.interval)


def _overlap(findings: Findings) -> list[Element]:
    text = f"Under the policy, the meshes overlapped by at most {findings.overlap / MM:.3f} mm."
    paragraphs = [tag("p", text)]
    # Of several parts, the one that overlapped may not be the tightest.
    loosest = max(tightness(assembly).clearance for assembly in findings.assemblies)
    if findings.overlap > LARGE_SHARE * loosest:
        warning = (
            "That overlap is large beside the clearance: the real fit is harder than this one."
        )
        paragraphs.append(tag("p", warning, class_="warning"))
    return paragraphs


def _hits(findings: Findings) -> list[Element]:
    if findings.hit_fixture is None:
        return []
    return [tag("p", f"It met a fixture in {findings.hit_fixture:.1%} of its episodes.")]


def _failures(findings: Findings) -> list[Element]:
    rows_by_ending: dict[Ending, list[tuple[str, ...]]] = defaultdict(list)
    counts: dict[int, int] = defaultdict(int)
    for episode in findings.players[0].episodes:
        assembly = findings.assemblies[episode.part]
        number = counts[episode.part]  # its row in that part's evaluation log
        counts[episode.part] += 1
        if not episode.seated:
            rim = assembly.disassembly_distance
            how = ending(episode, assembly.seat, rim, findings.step_seconds)
            rows_by_ending[how].append(_failure(episode, number, assembly))
    commonest_first = sorted(rows_by_ending.items(), key=lambda entry: -len(entry[1]))
    return [_group(how, rows) for how, rows in commonest_first] or [tag("p", "There were none.")]


def _failure(episode: Episode, number: int, assembly: Assembly) -> tuple[str, ...]:
    miss = Miss.of(episode.pose, assembly.seat)
    lengths = (episode.goal_error, miss.sideways, miss.height)
    values = (*(length / MM for length in lengths), miss.tilt_degrees, episode.forces.max())
    return assembly.name, str(number), *(f"{value:.1f}" for value in values)


def _group(how: Ending, rows: Sequence[tuple[str, ...]]) -> Element:
    header = ("Part", "Episode", "Goal's error (mm)", "Ended aside (mm)", "Above the seat (mm)")
    group = tag(
        "details",
        tag("summary", tag("b", f"{how.title}: {len(rows)}."), f" {how.advice}"),
        table((*header, "Tilt (°)", "Peak force (N)"), rows[:MOST_LISTED]),
        class_="ending",
    )
    if len(rows) > MOST_LISTED:
        group.append(tag("p", f"And {len(rows) - MOST_LISTED} more.", class_="note"))
    return group


def _part(assembly: Assembly) -> Element:
    seat = assembly.seat
    yaw = f"{seat.yaw_degrees:g}° of yaw" if seat.limits_yaw else "any yaw"
    facts = {
        "Plug": f"{_size(assembly.plug.extents)}, {assembly.mass * 1e3:.1f} g",
        "Socket": _size(assembly.socket.extents),
        "Clearance": f"{_clearance(assembly)} sideways, at the tightest",
        "Depth": f"{assembly.disassembly_distance / MM:.1f} mm",
        "Seated means": (
            f"Within {seat.sideways / MM:g} mm sideways, {seat.above / MM:g} mm above, "
            f"{seat.below / MM:g} mm below, {seat.tilt_degrees:g}° of tilt and {yaw}"
        ),
    }
    return tag("div", table((), facts.items()), figures.section(assembly), class_="columns")


def _parts(findings: Findings) -> Element:
    header = ["Part", "Clearance", "Depth"]
    for player in findings.players:
        header += [player.title, "95% interval"]
    rows = []
    for index, assembly in enumerate(findings.assemblies):
        row = [assembly.name, _clearance(assembly), f"{assembly.disassembly_distance / MM:.1f} mm"]
        for player in findings.players:
            rate = Rate.of([episode for episode in player.episodes if episode.part == index])
            row += [f"{rate.successes} of {rate.trials}", _interval(rate)]
        rows.append(row)
    return table(header, rows)


def _size(extents: np.ndarray) -> str:
    return " x ".join(f"{side / MM:.1f}" for side in extents) + " mm"


def _clearance(assembly: Assembly) -> str:
    distance = sections.clearance(assembly.plug, assembly.socket).distance
    if not math.isfinite(distance):
        return "not found"
    text = f"{distance / MM:.3f} mm"
    return f"{text} (an interference)" if distance < 0 else text
