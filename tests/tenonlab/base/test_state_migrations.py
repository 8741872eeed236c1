import torch

from tenonlab.base.state_migrations import unsaved_sim_fields


def test_only_what_the_release_could_not_save_is_left_unrestored():
    live = {name: torch.zeros(2, 6) for name in ("qpos", "sensordata", "pair_friction", "drawn")}
    released = {"sensordata": torch.zeros(2, 3)}
    unsaved = {"pair_friction", "drawn"}
    assert unsaved_sim_fields(live, live, ["drawn"], has_pairs=True) == set()
    assert unsaved_sim_fields(released, live, ["drawn"], has_pairs=False) == unsaved
    assert unsaved_sim_fields(released, live, ["drawn"], has_pairs=True) == {*unsaved, "sensordata"}
