import json
from pathlib import Path

import numpy as np
import pytest

from tenonlab_deploy import SetupError
from tenonlab_deploy.socket_pose import parse_socket_pose

# Rolled by 90°, and then turned by 90° about the base's z: it opens along the base's x.
POSE = np.array([[0, 0, 1, 0.5], [1, 0, 0, -0.1], [0, 1, 0, 0.2], [0, 0, 0, 1]])
PRINTED = "xyz 0.5000 -0.1000 0.2000 m, rpy 90.00 0.00 90.00"
LINE = f"socket: {PRINTED} degrees, if the plug is seated now"


def parse(words):
    return parse_socket_pose(words, grasp=np.eye(4))


def words(matrix):
    return " ".join(map(str, np.ravel(matrix)))


@pytest.fixture(autouse=True)
def _files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("pose.npy", POSE)
    np.save("pickled.npy", np.array([{}]))
    np.savetxt("pose.txt", POSE, header="measured on 4 May")
    Path("my pose.json").write_text(json.dumps(POSE.tolist()))
    Path("notes.txt").write_text("x: 0.5")
    Path("cell.csv").write_text("0.5,0,0.1,1,0,0,#N/A")
    Path("quoted.csv").write_text('"0.5","-0.1","0.2","90","0","90",,  # by hand\n,,,\n')
    Path("cell.tsv").write_text("0.5\t0\t0.1\t1\t0\t0\t#DIV/0!")
    Path("header.csv").write_text("x,y,z,roll,pitch,yaw\n0.5,0,0.1,0,0,0")
    Path("powershell.txt").write_text("0.5 0 0.1 0 0 0", encoding="utf-16")
    Path("copied.txt").write_text(f"#Cell 2\n{LINE}\n")
    Path("empty.npy").touch()
    Path("binary").write_bytes(bytes(range(256)))


@pytest.mark.parametrize(
    "given",
    [
        ["0.5", "-0.1", "0.2", "90", "0", "90"],
        ["[0.5, -0.1, 0.2, 90, 0, 90]"],
        ["0.5", "-0.1", "0.2", "0.5", "0.5", "0.5", "0.5"],
        words(POSE).split(),
        ["pose.npy"],
        ["pose.txt"],
        ["quoted.csv"],
        ["my pose.json"],
        [PRINTED],
        f"{PRINTED} degrees".split(),
        LINE.split(),
        ["copied.txt"],
    ],
)
def test_each_form_gives_the_pose(given):
    assert parse(given) == pytest.approx(POSE)


def test_a_file_whose_origin_is_far_from_its_part_may_lie_far_from_the_robot():
    grasp = np.eye(4)
    grasp[0, 3] = -5.0
    assert parse_socket_pose(["5.5 0 0 0 0 0"], grasp)[0, 3] == 5.5


def test_a_quaternion_has_w_first():
    assert parse(["0 0 0 1 0 0 0"]) == pytest.approx(np.eye(4))


@pytest.mark.parametrize(
    "text", ["0 0 0 0.71 0 0 0.71", "0.71 -0.71 0 0  0.71 0.71 0 0  0 0 1 0  0 0 0 1"]
)
def test_rounded_numbers_give_a_true_rotation(text):
    rotation = parse([text])[:3, :3]
    assert rotation @ rotation.T == pytest.approx(np.eye(3))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("500 -100 200 0 0 0", "not millimetres"),
        ("50 0 0 1 0 0 0", "not millimetres"),
        ("0.5 0 0.2", "this is 3"),
        ("", "this is 0"),
        ("0.5 nan 0.2 0 0 0", "not finite"),
        ("1 0 0 0 0.5 0 0.2", "X Y Z first"),
        ("0.5 0 0.2 0 0 0 0", "length 0"),
        (words(POSE.T), "column-major"),
        (words(POSE @ np.diag([1, 1, -1, 1])), "mirrors"),
        (words(POSE @ np.diag([0.001, 0.001, 0.001, 1])), "scales"),
        ("X Y Z 0 0 0", "'X' is no number"),
        ("0,5 0 0,1 0", "decimal commas"),
        ("0,5;0,1;0,1", "decimal commas"),
        ("0.5,,0.1,1,0,0,0", "an empty place"),
        ("cell.csv", "such as '#N/A'"),
        ("absent.txt", "cannot read"),
        (".", "cannot read"),
        ("~pose.txt", "cannot read"),
        ("notes.txt", "more than numbers"),
        ("cell.tsv", "such as '#DIV/0!'"),
        ("header.csv", "Put # before a title or a header"),
        (f"tool: {PRINTED} degrees", "'tool:' is no number"),
        (f"{PRINTED} radians", "is no number"),
        ("binary", "not UTF-8"),
        ("powershell.txt", "not UTF-8"),
        ("empty.npy", "more than numbers"),
        ("pickled.npy", "more than numbers"),
    ],
)
def test_what_is_no_pose_is_refused(text, cause):
    with pytest.raises(SetupError, match=cause):
        parse(text.split(" "))
