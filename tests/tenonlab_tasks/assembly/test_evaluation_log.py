import h5py
import numpy as np
import trimesh
from scipy.spatial.transform import Rotation

from tenonlab.config.compose import compose
from tenonlab.managers.term import Term
from tenonlab_rl.evaluation import evaluate
from tenonlab_tasks.assembly.cell.assembly import load
from tenonlab_tasks.assembly.evaluation.log import EvaluationLog
from tenonlab_tasks.assembly.parts import catalogue


def spiral(env):
    return Term(env, env.cfg.task.evaluation.baselines["scripted"], "spiral").instance


def test_the_log_can_be_audited_from_the_meshes_alone(tmp_path):
    """The plug leaves along +x, in millimetres and off the origin. The log must follow that."""
    peg, to_file = (
        load(catalogue.find("round_peg")[0]),
        trimesh.transformations.rotation_matrix(np.pi / 2, [0, 1, 0]),
    )
    to_file[:3, 3] = [0.004, 0.003, -0.002]
    (folder := tmp_path / "peg").mkdir()
    for role in ("plug", "socket"):
        getattr(peg, role).copy().apply_transform(to_file).apply_scale(1000).export(
            folder / f"{role}.stl"
        )
    settings = {"task.assembly_id": [str(folder), "d_shaft"], "task.units": "mm", "task.axis": "+x"}
    config = compose(
        ["task=assembly", "task.evaluation.baselines.scripted.report=[]", "task.rewards=null"]
    ).merge(settings)
    summary = evaluate(config, spiral, episodes=24, watchers=[log := EvaluationLog()])
    assert [path.name for path in log.write(tmp_path)] == [
        "evaluation_peg.h5",
        "evaluation_d_shaft.h5",
    ]

    with (
        h5py.File(tmp_path / "evaluation_peg.h5") as file,
        h5py.File(tmp_path / "evaluation_d_shaft.h5") as other,
    ):
        data, version = {key: value[:] for key, value in file.items()}, file.attrs["format_version"]
        assert (
            np.concatenate([file["seated"], other["seated"]]).mean()
            == np.float32(summary["seated"])
            > 0.8
        )
    shapes = {
        "held_asset_pose": (12, 7),
        "fixed_asset_pose": (12, 7),
        "success": (12, 1),
        "seated": (12, 1),
    }
    assert {key: data[key].shape for key in shapes} == shapes and data["held_asset_path"].shape == (
        12,
        75,
        7,
    )
    assert version == 1 and all(value.dtype == np.float32 for value in data.values())

    last = data["held_asset_path"][:, -1]
    axis = Rotation.from_quat(last[:, 3:], scalar_first=True).apply([1, 0, 0])
    seated = (
        (np.hypot(last[:, 1], last[:, 2]) <= 0.002)
        & (last[:, 0] <= 0.002)
        & (axis[:, 0] >= np.cos(np.radians(3)))
    )
    assert seated.tolist() == data["seated"][:, 0].astype(bool).tolist()
    start = (
        Rotation.from_quat(data["fixed_asset_pose"][:, 3:])
        .inv()
        .apply((data["held_asset_pose"] - data["fixed_asset_pose"])[:, :3])
    )
    assert ((start[:, 0] > peg.lift + 0.0049) & (start[:, 0] < peg.lift + 0.0151)).all()
