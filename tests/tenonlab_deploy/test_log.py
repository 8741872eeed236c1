from pathlib import Path

import numpy as np
import pytest

from tenonlab_deploy import SetupError
from tenonlab_deploy.command import log_path
from tenonlab_deploy.log import read_log

# Version 1, as docs/formats.md gives it. The socket opens along the base's -x.
POSE = "[[0, 0, 1, %s], [0, 1, 0, 0], [-1, 0, 0, 0.2], [0, 0, 0, 1]]"
LOG = f"""{{"format": "tenonlab deployment", "format_version": 1, "robot": "sim", "part": "pin", \
"seat": {POSE % 0.5}, "seat_depth": 0.02}}
{{"phase": "settle", "time": 1.0, "tool_pose": {POSE % 0.47}, "wrench": [1, 1, 1, 0, 0, 0], \
"target": {POSE % 0.47}}}
{{"tare": [1, 1, 0, 0, 0, 0]}}
{{"phase": "skill", "time": 1.1, "tool_pose": {POSE % 0.495}, "wrench": [4, 5, 0, 9, 9, null], \
"target": null}}
{{"status": "seated", "reason": "it rests"}}
"""


def read(folder, text):
    (folder / "log.jsonl").write_text(text)
    return read_log(folder / "log.jsonl")


def test_depth_is_along_the_way_in_and_force_is_tared(tmp_path):
    log = read(tmp_path, LOG)
    assert log.depth == pytest.approx([-0.01, 0.015])
    assert log.force == pytest.approx([1, 5])
    assert (log.status, log.reason) == ("seated", "it rests")


@pytest.mark.parametrize("text", [LOG.rstrip(), LOG.replace("\n", "\r\n \r\n")])
def test_a_log_that_an_editor_has_saved_reads_the_same(text, tmp_path):
    log = read(tmp_path, text)
    assert (log.status, log.time.tolist()) == ("seated", [1.0, 1.1])


def test_a_log_that_is_cut_anywhere_keeps_its_whole_lines(tmp_path):
    for length in range(LOG.index("\n") + 1, len(LOG), 7):
        log = read(tmp_path, LOG[:length])
        whole = LOG[: length + 1].rpartition("\n")[0]
        assert log.status == ("seated" if "rests" in whole else "unfinished")
        assert np.shape(log.depth) == np.shape(log.force) == (whole.count("phase"),)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "is no log"),
        ("[1, 2]\n", "is no log"),
        ('{"format_version": 1}\n', "is no log"),
        (LOG.replace('"format_version": 1', '"format_version": 2'), "Upgrade"),
        (LOG.replace("[1, 1, 1, 0, 0, 0]", "[1]"), "damaged"),
        (LOG.replace('{"tare"', "tare"), "damaged: line 3 is no object"),
        (LOG.replace('"time": 1.1, ', ""), "a line lacks 'time'"),
        (LOG.replace("0.02}", "null}"), "the seat is not finite"),
        (LOG + LOG, "several logs"),
        (LOG.replace("0.02}", "NaN}"), "the seat is not finite"),
        (LOG + "\n3\n", "damaged: line 7"),
    ],
)
def test_another_file_is_refused(text, cause, tmp_path):
    with pytest.raises(SetupError, match=cause):
        read(tmp_path, text)


def test_a_tilde_that_names_no_home_is_part_of_the_logs_name():
    assert log_path("~seat.jsonl", skill=None, label="sim") == Path("~seat.jsonl")
    assert log_path("~/no such.jsonl", skill=None, label="sim").parent == Path.home()
