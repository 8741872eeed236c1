"""A `skill.onnx` written by hand from docs/formats.md, whose answers a test chooses."""

import json

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

GRASP = [[1, 0, 0, 0], [0, -1, 0, 0], [0, 0, -1, 0.04], [0, 0, 0, 1]]
PART = {
    "name": "pin",
    "digest": "0",
    "file_from_working": np.eye(4).tolist(),
    "grasp": GRASP,
    "grasp_width": 0.008,
    "plug_mass": 0.003,
    "depth": 0.015,
    "start_height": 0.025,
    "box": [[-0.035, -0.035, -0.042], [0.035, 0.035, 0.055]],
}
DESCRIPTION = {
    "format_version": 1,
    "rate": 15.0,
    "stiffness": [1000.0] * 3 + [30.0] * 3,
    "damping": [100.0] * 3 + [3.0] * 3,
    "timeout": 5.0,
    "force_limit": 45.0,
    "peak_force_limit": 150.0,
    "overshoot": 0.012,
    "tilt_limit": 0.5,
    "reach": 0.03,
    "turn": 0.3,
    "parts": [PART],
}
DOWN = np.eye(4)
DOWN[2, 3] = 0.005  # along the tool's z axis


def write_stub(path, step=DOWN, seated_after=1e9, text=None, **changes):
    """Its target is the tool's pose times `step`, and it says "seated" after so many steps."""

    def value(name, shape, kind=TensorProto.DOUBLE):
        return helper.make_tensor_value_info(name, kind, shape)

    constants = {"step": step, "one": [1.0], "enough": [seated_after]}
    graph = helper.make_graph(
        [
            helper.make_node("MatMul", ["tool_pose", "step"], ["target"]),
            helper.make_node("GreaterOrEqual", ["state", "enough"], ["seated"]),
            helper.make_node("Add", ["state", "one"], ["next_state"]),
        ],
        "stub",
        [
            value("part", [1], TensorProto.INT64),
            value("socket_pose", [4, 4]),
            value("tool_pose", [4, 4]),
            value("wrench", [6]),
            value("state", [1]),
        ],
        [value("target", [4, 4]), value("seated", [1], TensorProto.BOOL), value("next_state", [1])],
        [numpy_helper.from_array(np.array(v, float), name) for name, v in constants.items()],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=8)
    helper.set_model_props(model, {"tenonlab_skill": text or json.dumps(DESCRIPTION | changes)})
    onnx.save(model, path)
    return path
