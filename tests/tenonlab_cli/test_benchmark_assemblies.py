import csv
import json

import pytest

from tenonlab_cli._assembly_table import as_markdown
from tenonlab_cli.main import main

QUICK = [
    "num_envs=8",
    "max_iterations=2",
    "task.evaluation.episodes=4",
    "task.episode_length_s=0.4",
    "sim.threads=1",
]


def test_a_sweep_survives_a_bad_id_and_continues_where_it_stopped(tmp_path, capsys):
    (broken := tmp_path / "broken").mkdir()
    for role in ("plug", "socket"):
        (broken / f"{role}.obj").touch()
    out = tmp_path / "out"
    command = ["benchmark-assemblies", "round_peg", str(broken), "--out", str(out), *QUICK]
    assert main(command) == 1
    peg, bad = csv.DictReader((out / "results.csv").read_text().splitlines())
    assert (peg["id"], peg["env_steps"], peg["error"]) == ("round_peg", "256", "")
    assert (
        bad["id"] == "broken"
        and "plug.obj" in bad["error"]
        and (out / "results.png").stat().st_size > 1000
    )

    summary = out / "round_peg" / "summary.json"
    seconds = json.loads(summary.read_text())["train_seconds"]
    summary.unlink()  # As if it had been killed in its evaluation.
    assert main([word for word in command if word != str(broken)]) == 0
    assert json.loads(summary.read_text())["train_seconds"] == seconds

    unseen = tmp_path / "unseen"
    policy = ["--checkpoint", str(out / "round_peg")]
    assert main(["benchmark-assemblies", "d_shaft", "--out", str(unseen), *policy]) == 0
    [row] = csv.DictReader((unseen / "results.csv").read_text().splitlines())
    assert (row["id"], row["jammed"], row["env_steps"]) == ("d_shaft", "False", "256")
    assert not (unseen / "d_shaft" / "checkpoints").exists()

    assert main([*command, "seed=2"]) == 2
    said = capsys.readouterr().err
    assert "other settings" in said and " ".join(QUICK) in said


MISTAKES = [
    "sed=1",
    "--jobs=0",
    "--assets_dir=",
    "task=ant",
    "run_dir=elsewhere",
    "task.assembly_id=d_shaft",
]


@pytest.mark.parametrize(
    "words", [["ASSEMBLY_ID"], ["seed=1"], *(["round_peg", word] for word in MISTAKES)]
)
def test_a_mistake_is_refused_before_anything_is_written(tmp_path, words):
    assert main(["benchmark-assemblies", *words, "--out", str(tmp_path / "out")]) == 2
    assert not list(tmp_path.iterdir())


def test_the_mean_leaves_out_jammed_pairs_and_counts_failures():
    rates = {"seated": 0.9, "engaged": 1.0, "scripted_seated": 0.5}
    rows = [
        {"id": "a", "jammed": False, **rates},
        {"id": "b", "jammed": True, **rates},
        {"id": "c", "error": "no"},
    ]
    assert (
        as_markdown(rows).splitlines()[-1] == "| Mean of the 2 not jammed | 0.450 | 0.500 | 0.250 |"
    )


def test_a_rate_that_was_not_measured_is_not_shown_as_zero():
    assert as_markdown([{"id": "a", "seated": 0.9}]).splitlines()[2] == "| a | 0.900 |"


def test_an_interrupt_says_how_to_go_on(monkeypatch, capsys):
    def interrupted(*args, **kwargs):
        raise KeyboardInterrupt

    monkeypatch.setattr("tenonlab_cli._assembly_sweep.sweep", interrupted)
    assert main(["benchmark-assemblies", "round_peg"]) == 130
    assert "same command continues" in capsys.readouterr().err
