import socket
import time
from contextlib import closing
from urllib.parse import urlsplit
from urllib.request import ProxyHandler, build_opener

import imageio_ffmpeg
import mujoco
import numpy as np
import pytest
import torch
from PIL import Image

import tenonlab
from browser import CHROMIUM, browse, wait_for
from tenonlab import TenonError
from tenonlab.config.compose import compose
from tenonlab.sim.view.camera import Camera
from tenonlab.sim.view.opengl import find_backend
from tenonlab.sim.view.stage import Frame, Stage
from tenonlab.sim.view.video import VideoFile
from tenonlab.sim.view.web import WebPage
from tenonlab_cli.main import main
from tenonlab_rl.evaluation import evaluate
from tenonlab_rl.viewing import Video, WebViewer
from toy import toy_config
from toy_runs import run, summary_in

SMALL = "task.view.size=[160,120]"


@pytest.fixture
def opengl():
    try:
        find_backend()
    except TenonError as error:
        pytest.skip(str(error))


@pytest.fixture(scope="module")
def checkpoint(tmp_path_factory):
    return run(str(tmp_path_factory.mktemp("viewing") / "run"), "task.evaluation.episodes=2")[
        "run_dir"
    ]


def stage_of(env, index=0):
    markers = [
        marker
        for term in env.command_manager.terms.values()
        for marker in term.instance.markers(index)
    ]
    return Stage(env.scene, env.cfg.task.view, index, Frame.of(env.scene, index, markers))


def share(picture, color, margin=18):
    """Of the pixels in which this channel stands out. Orange counts as red."""
    channel = "rgb".index(color)
    return np.mean(
        picture[..., channel].astype(int) - np.delete(picture, channel, -1).max(-1) > margin
    )


def push(env):
    return lambda env: torch.ones_like(env.action_manager.action)


def model_bytes(model):
    mujoco.mj_saveModel(model, buffer=(buffer := np.zeros(mujoco.mj_sizeModel(model), np.uint8)))
    return buffer.tobytes()


@pytest.mark.parametrize(
    ("task", "colors"),
    [
        ("assembly", "rb"),
        ("disassembly", "rb"),
        ("velocity", "rg"),
        ("navigation", "rg"),
        ("ant", "r"),
    ],
)
def test_each_task_shows_what_matters_and_keeps_its_model(opengl, task, colors):
    with tenonlab.make(task, 1, [SMALL]) as env:
        before = model_bytes(env.sim.model)
        with closing(Camera(stage_of(env))) as camera:
            picture = camera.picture()
        assert model_bytes(env.sim.model) == before
    assert all(0.0005 < share(picture, color) < 0.3 for color in colors)
    assert np.median(picture) > 150


def test_the_stage_stands_as_the_engine_would_place_it():
    with tenonlab.make("velocity", 2) as env:
        env.step(torch.ones(2, 12))
        stage, data = stage_of(env, 1), mujoco.MjData(env.sim.model)
        data.qpos = env.sim.qpos[1].numpy()
        mujoco.mj_kinematics(env.sim.model, data)
    np.testing.assert_allclose(stage.data.geom_xpos, data.geom_xpos, atol=1e-5)
    np.testing.assert_allclose(stage.data.geom_xmat, data.geom_xmat, atol=1e-5)


def test_each_env_shows_its_own_part():
    with tenonlab.make("disassembly", 2, ["task.assembly_id=[round_peg,d_shaft]"]) as env:
        faces = [stage_of(env, index).model.mesh("plug").facenum[0] for index in range(2)]
        assert faces == [len(assembly.plug.faces) for assembly in env.scene["parts"].assemblies]
    assert faces[0] != faces[1]


def test_the_arrow_turns_with_the_robot_and_the_goal_stays_in_view():
    with tenonlab.make("velocity", 1) as env:
        term, data = env.command_manager.get_term("base_velocity"), env.scene["robot"].data
        term.vel_command_b[0] = torch.tensor([0.0, 1.0, 0.0])
        start, end = term.markers(0)[0].segments[0]
        np.testing.assert_allclose(end - start, 0.6 * data.root_mat_w[0, :, 1], atol=1e-5)
    with tenonlab.make("navigation", 1) as env:
        env.command_manager.get_term("pose_command").pos_command_w[0, :2] = torch.tensor([9.0, 0.0])
        stage = stage_of(env)
    assert 4 < stage.focus[0] < 5.5 and stage.distance * np.tan(np.radians(15)) > 4.5


def test_filming_changes_no_result_and_runs_at_the_speed_of_the_simulation(opengl, tmp_path):
    config, video = (
        toy_config(SMALL),
        Video(tmp_path / "new folder" / "100% größe.MP4", seconds=2.5),
    )
    assert evaluate(config, push, 4, watchers=[video]) == evaluate(config, push, 4)
    video.write()
    about, *frames = imageio_ffmpeg.read_frames(str(next(tmp_path.rglob("*.MP4"))))
    assert (about["size"], about["fps"], len(frames)) == ((160, 120), 20, 50) and frames[
        0
    ] != frames[10]


def test_a_step_that_spans_many_of_a_walker_is_filmed_smoothly(opengl, tmp_path):
    video = Video(tmp_path / "out.gif", seconds=10)
    evaluate(
        compose(["task=navigation", "task.episode_length_s=0.4", SMALL]), push, 1, watchers=[video]
    )
    video.write()
    with Image.open(tmp_path / "out.gif") as gif:
        assert (gif.n_frames, gif.info["duration"], gif.info["loop"]) == (10, 40, 0)


def test_a_failed_video_leaves_the_old_one(tmp_path):
    def pictures():
        yield np.zeros((16, 16, 3), np.uint8)
        raise KeyboardInterrupt

    (path := tmp_path / "out.mp4").write_text("old")
    with pytest.raises(KeyboardInterrupt):
        VideoFile(path).write(pictures(), (16, 16), 10)
    with pytest.raises(TenonError, match="FFmpeg could not write"):
        VideoFile(path).write([np.zeros((15, 15, 3), np.uint8)] * 500, (15, 15), 10)
    assert list(tmp_path.iterdir()) == [path] and path.read_text() == "old"


def test_play_films_and_serves(opengl, checkpoint, tmp_path, capsys):
    arguments = [
        f"video={tmp_path}/a=b.gif",
        "viewer=web",
        "port=0",
        "episodes=2",
        f"run_dir={tmp_path}",
        SMALL,
    ]
    assert main(["play", f"checkpoint={checkpoint}", *arguments]) == 0
    assert "Watch at http://127.0.0.1:" in capsys.readouterr().err
    assert summary_in(tmp_path)["episodes"] == 2 and (tmp_path / "a=b.gif").read_bytes().startswith(
        b"GIF"
    )


def test_the_viewer_plays_until_it_is_interrupted(checkpoint, tmp_path, monkeypatch):
    def tell(page, text):
        if text.endswith("episode 3"):
            raise KeyboardInterrupt

    monkeypatch.setattr("tenonlab.sim.view.web.WebPage.tell", tell)
    monkeypatch.chdir(tmp_path)
    start = time.monotonic()
    assert main(["play", f"checkpoint={checkpoint}", "viewer=web", "port=0"]) == 0
    assert time.monotonic() - start > 1.0 and not list(
        tmp_path.iterdir()
    )  # Two episodes, held to the clock.


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ("video=out.avi", "ends in .mp4 or .gif"),
        ("video=FILE", "placeholder"),
        ("video=taken/out.mp4", "Cannot write"),
        ("video=out.mp4 viewer=web", "Add episodes"),
        ("viewer=native", "Choose from: web"),
        ("viewer=web port=70000", "port: must be"),
        ("viewer=web port=0 task.view.look_at=robto", "Did you mean 'robot'?"),
        ("viewer=web port=0 task.view.opacity={hand:0.5}", "task.view.opacity: no body matches"),
        ("video=out.mp4 task.view.size=[641,480]", "two even numbers"),
        ("+task.evaluation.watchers.plot={func:toy.distance}", "begin, step, end and write"),
        ("+task.evaluation.reports.page={func:toy.distance}", "observer and write"),
    ],
)
def test_mistakes_are_refused_and_leave_nothing(
    checkpoint, tmp_path, monkeypatch, capsys, arguments, said
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("tenonlab_rl.viewing.find_backend", str)
    (tmp_path / "taken").touch()
    assert main(["play", f"checkpoint={checkpoint}", *arguments.split()]) == 2
    assert said in capsys.readouterr().err and [
        p.name for p in tmp_path.rglob("*") if p.is_file()
    ] == ["taken"]


def test_a_second_viewer_takes_the_next_port():
    with (
        closing(WebViewer("127.0.0.1", 0)) as first,
        closing(WebViewer("127.0.0.1", urlsplit(first.page.url).port)) as second,
    ):
        assert second.page.url != first.page.url
        assert build_opener(ProxyHandler({})).open(second.page.url).status == 200


@pytest.mark.skipif(CHROMIUM is None, reason="needs chromium on PATH")
def test_a_browser_shows_the_parts_with_no_outside_host(tmp_path):
    def parts_are_shown():
        Image.fromarray(picture := page.screenshot()).save(tmp_path / "page.png")
        middle = picture[:, 330:470]  # The page's own panels lie to either side.
        return share(middle, "r") > 0.02 and share(middle, "b", margin=10) > 0.05

    with closing(WebViewer("127.0.0.1", 0)) as viewer, tenonlab.make("disassembly", 1) as env:
        viewer.begin(env)
        with browse(viewer.page.url, tmp_path / "profile") as page:
            wait_for(lambda: "episode 1" in (page.evaluate("document.body?.innerText") or ""))
            wait_for(parts_are_shown)
    fetched = {
        urlsplit(url)[:2] for url in page.requested if not url.startswith(("data:", "blob:"))
    }
    assert {place for _, place in fetched} == {urlsplit(viewer.page.url).netloc}


def test_a_connection_that_the_browser_drops_unused_is_not_reported(caplog):
    with closing(WebPage("127.0.0.1", 0)) as page:
        socket.create_connection(("127.0.0.1", urlsplit(page.url).port)).close()
        assert build_opener(ProxyHandler({})).open(page.url).status == 200
    assert not [record for record in caplog.records if record.exc_info]
