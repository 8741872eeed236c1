from tenonlab.managers.describe import describe_policy
from toy import MODEL, make_toy


def test_only_a_term_on_joints_is_given_their_names(tmp_path):
    """Here the root's velocity has as many values as the robot has joints."""
    model = tmp_path / "three.xml"
    model.write_text(MODEL.read_text().replace("<joint", '<joint name="z" type="slide"/><joint', 1))
    term = "task.observations.policy.terms.speed={func: tenonlab.mdp.base_lin_vel}"
    with make_toy(
        f"robot.model={model}", "robot.actuators.slides.joint_names=.*", "task.events=null", term
    ) as env:
        terms = describe_policy(env, env.observation_manager.groups).observations
    names = {term.name: term.joint_names for term in terms}
    assert names["speed"] is None and names["joint_pos"] == ["z", "x", "y"]
