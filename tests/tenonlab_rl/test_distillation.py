import shutil

import pytest
import torch

import tenonlab
from tenonlab.base.errors import ConfigError, FileError
from tenonlab.base.notices import warn_once
from tenonlab.config.compose import compose_from
from tenonlab_rl.cfg import check_run
from tenonlab_rl.checkpoint import Checkpoint
from tenonlab_rl.policy import ActorPolicy
from toy_images import CAMERA, PAINTED, cnn
from toy_runs import _train, learnt, logged, resume, run

RECURRENT = "agent.actor={class_name:RNNModel,rnn_type:lstm,rnn_hidden_dim:8}"
BLIND = "task.observations.policy.terms.joint_pos=null"


@pytest.fixture(scope="module")
def teacher(tmp_path_factory):
    folder = tmp_path_factory.mktemp("teacher")
    once_a_cnn = "+agent.actor.cnn_cfg=null"
    run(folder, "agent.actor.hidden_dims=[12,12]", "agent.average_iterations=2", once_a_cnn)
    return folder


def actions_of(folder):
    """What a run's policy does in 256 states that are the same for every run."""
    checkpoint = Checkpoint(folder)
    cfg, _ = check_run(checkpoint.config)
    keys = ["seed=7", "task.observations.policy.enable_corruption=false"]
    with tenonlab.make(checkpoint.config, 256, keys) as env, torch.no_grad():
        return ActorPolicy(env, cfg.agent, checkpoint.contents["actor_state_dict"])(env)


def test_a_student_learns_from_an_image_what_its_teacher_does_with_the_position(teacher, tmp_path):
    keys = (f"distillation.teacher={teacher}", BLIND, "num_envs=64", "max_iterations=40")
    fast = ("distillation.learning_rate=0.01", "distillation.final_learning_rate=0.001")
    short = "task.episode_length_s=0.1"
    run(tmp_path / "seeing", *keys, *fast, short, PAINTED, *cnn("actor"))
    run(tmp_path / "blind", *keys, *fast, short)
    labels = actions_of(teacher)
    errors = {name: (actions_of(tmp_path / name) - labels).std(0) for name in ("seeing", "blind")}
    assert (errors["seeing"] < 0.3 * labels.std(0)).all()
    assert (errors["blind"] > 0.9 * labels.std(0)).all()
    rates = logged(tmp_path / "seeing")["Optimizer/learning_rate"]
    assert [*rates.values()][::20] == pytest.approx([0.01, 0.0055])
    assert "teacher_policy" not in (tmp_path / "seeing" / "config.yaml").read_text()


@pytest.mark.parametrize("networks", [[], [RECURRENT]], ids=["mlp", "recurrent"])
def test_a_student_resumes_exactly_without_its_teachers_run(tmp_path, networks):
    run(tmp_path / "teacher", *networks)
    keys = (f"distillation.teacher={tmp_path}/teacher", "distillation.gradient_length=3", *networks)
    run(tmp_path / "whole", *keys, "agent.average_iterations=2", "max_iterations=4")
    run(tmp_path / "halves", *keys, "agent.average_iterations=2")
    shutil.rmtree(tmp_path / "teacher")
    resume(tmp_path / "halves", "max_iterations=4")
    assert learnt(tmp_path / "halves") == learnt(tmp_path / "whole")
    with pytest.raises(ConfigError, match=r"distillation\.teacher: a resumed run keeps"):
        resume(tmp_path / "halves", "distillation=null")


def test_a_resumed_student_learns_at_the_rate_that_it_logs(teacher, tmp_path):
    run(tmp_path, f"distillation.teacher={teacher}", "distillation.final_learning_rate=1e-5")
    resume(tmp_path, "distillation.final_learning_rate=null", "max_iterations=3")
    (group,) = Checkpoint(tmp_path).contents["optimizer_state_dict"]["param_groups"]
    assert group["lr"] == pytest.approx(logged(tmp_path)["Optimizer/learning_rate"].popitem()[1])


def test_action_terms_in_another_order_are_refused(tmp_path):
    def actions(*names):
        terms = "func: tenonlab.mdp.JointEffortAction, params: {joint_names: %s}"
        listed = ", ".join(f"{name}: {{{terms % name}}}" for name in names)
        return f"task.actions={{push: null, {listed}}}"

    run(tmp_path / "teacher", actions("x", "y"))
    with pytest.raises(ConfigError, match="in the same order"):
        run(tmp_path / "student", actions("y", "x"), f"distillation.teacher={tmp_path}/teacher")


def test_a_student_can_teach_and_can_go_on_with_ppo(teacher, tmp_path):
    student = tmp_path / "student"
    run(student, f"distillation.teacher={teacher}", BLIND, PAINTED, *cnn("actor"))
    run(tmp_path / "next", f"distillation.teacher={student}")
    saved = Checkpoint(tmp_path / "next").contents["teacher"]
    assert list(saved["observations"]) == ["teacher_policy", "teacher_sight"]
    weights = Checkpoint(student).contents["actor_state_dict"]
    torch.testing.assert_close([*saved["weights"].values()], [*weights.values()])

    keys = [f"checkpoint={student}", f"run_dir={tmp_path}/ppo", "distillation=null"]
    _train(compose_from(Checkpoint(student).config, [*keys, "max_iterations=0"]))
    assert torch.equal(actions_of(tmp_path / "ppo"), actions_of(student))
    assert Checkpoint(tmp_path / "ppo").contents["critic_state_dict"]


def test_a_teacher_brings_the_sensors_that_the_student_lacks(tmp_path, caplog):
    warn_once.cache_clear()
    run(tmp_path / "teacher", *CAMERA, *cnn("actor"))
    teacher = f"distillation.teacher={tmp_path}/teacher"
    run(tmp_path / "blind", teacher, RECURRENT)
    resume(tmp_path / "blind", "max_iterations=3")
    assert "components" not in Checkpoint(tmp_path / "blind").config.resolved["task"]["scene"]
    assert "hardly learns to remember" in caplog.text and "a new name" not in caplog.text

    lens = "task.scene.components.camera.params"
    run(tmp_path / "zoomed", teacher, *CAMERA, f"{lens}.focal_length=30")
    assert "reads task.scene.components.camera, and was trained with another" in caplog.text
    assert "No network reads the images of 'sight'" in caplog.text
    with pytest.raises(ConfigError, match="and add the student's"):
        run(tmp_path / "wider", teacher, *CAMERA, f"{lens}.width=14")


def test_settings_without_effect_and_other_actions_get_a_warning(teacher, tmp_path, caplog):
    other = ("task.actions.push.params.scale=1", "task.decimation=10")
    config = compose_from(Checkpoint(teacher).config, [*other, "agent.algorithm.gamma=0.5"])
    _train(config.merge({"distillation.teacher": str(teacher), "run_dir": str(tmp_path)}))
    assert "another task.actions.push, task.decimation." in caplog.text
    assert "agent.algorithm.gamma has no effect in a distillation" in caplog.text


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("distillation.teacher=null", "give the run to imitate"),
        ("distillation.teacher=nowhere", "distillation.teacher"),
        ("distillation.gradient_length=5", "must divide 12"),
        ("distillation.learning_rat=1", "Did you mean 'learning_rate'"),
        ("task.actions.push={func: tenonlab.mdp.JointVelocityAction}", "the same task.actions"),
        ("task.actions.push.params.joint_names=x", "does not fit this task"),
        ("task.observations.teacher_policy={terms: {a: {func: toy.step_count}}}", "Rename"),
    ],
)
def test_mistakes_are_refused_and_leave_no_folder(teacher, tmp_path, override, message):
    with pytest.raises((ConfigError, FileError), match=message):
        run(tmp_path / "student", f"distillation.teacher={teacher}", override)
    assert not (tmp_path / "student").exists()


def test_a_teachers_file_may_not_name_any_code(teacher, tmp_path):
    contents = Checkpoint(teacher).contents
    contents["config"]["task"]["observations"]["policy"]["terms"]["joint_vel"]["func"] = "os.getcwd"
    torch.save(contents, tmp_path / "stranger.pt")
    with pytest.raises(FileError, match=r"names os\.getcwd .* trust=true"):
        run(tmp_path / "student", f"distillation.teacher={tmp_path}/stranger.pt")
