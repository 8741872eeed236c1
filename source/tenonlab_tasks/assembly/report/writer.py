"""The term that follows an evaluation and writes its page."""

from collections.abc import Mapping
from pathlib import Path

import yaml

from tenonlab.base.files import write_text
from tenonlab.base.notices import warn_once
from tenonlab.base.outputs import holds, is_foreign
from tenonlab.env import ManagerBasedRLEnv
from tenonlab_tasks.assembly.cell.parts import Parts
from tenonlab_tasks.assembly.report.episodes import EpisodeRecorder
from tenonlab_tasks.assembly.report.figures import Player
from tenonlab_tasks.assembly.report.page import Findings, page

FILE_NAME = "report.html"
COLOURS = 4  # in report.css

_IS_OURS = holds(rb'\A<!DOCTYPE html>.{0,200}name="generator" content="Tenon Lab report \d')


class AssemblyReport:
    """Writes `report.html`.

    Args:
        titles: What to call each baseline, by its name.
    """

    def __init__(self, env: ManagerBasedRLEnv, titles: dict[str, str] | None = None) -> None:
        self._titles = titles or {}
        self._recorders: dict[str | None, EpisodeRecorder] = {}

    def observer(self, baseline: str | None) -> EpisodeRecorder:
        """The one that follows this baseline's episodes, or for None the policy's."""
        return self._recorders.setdefault(baseline, EpisodeRecorder())

    def write(self, env: ManagerBasedRLEnv, folder: Path, scores: Mapping[str, float]) -> None:
        path = folder / FILE_NAME
        if is_foreign(path, _IS_OURS):
            # The scores are in by now, and are worth more than the page.
            warn_once(f"No report: Tenon Lab did not write {path}, so it is left as it is.")
            return
        findings = Findings(
            assemblies=env.scene.get("parts", Parts).assemblies,
            players=self._players(),
            step_seconds=env.step_dt,
            overlap=scores["overlap"],
            hit_fixture=scores.get("hit_fixture"),
            settings=_main_settings(env),
            config=yaml.safe_dump(env.config, allow_unicode=True, sort_keys=False),
        )
        write_text(path, page(findings))

    def _players(self) -> list[Player]:
        players = []
        for index, (name, recorder) in enumerate(self._recorders.items()):
            title = "policy" if name is None else self._titles.get(name, f"{name} baseline")
            players.append(Player(title, f"player{index % COLOURS}", recorder.episodes))
        return players


def _main_settings(env: ManagerBasedRLEnv) -> dict[str, str]:
    task = env.config["task"]
    layout = env.scene.get("parts", Parts).layout
    settings = {
        "Protocol": task.get("protocol"),
        "Changes to it": _listed(task.get("realism")),
        "Mate": _listed(task.get("mate")),
        "Robot": Path(layout.robot_cfg.model).stem,
        "Socket": _listed(task.get("socket")),
        "Fixtures": ", ".join(layout.fixtures.cfgs),
        "Control": f"{1 / env.step_dt:g} Hz, for {env.max_episode_length * env.step_dt:g} s",
        "Simulation": env.config["sim"]["backend"],
    }
    return {title: str(value) for title, value in settings.items() if value}


def _listed(section: Mapping[str, object] | None) -> str:
    given = {key: value for key, value in (section or {}).items() if value is not None}
    return ", ".join(f"{key}: {value}" for key, value in given.items())
