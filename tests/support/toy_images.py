"""Images for the toy task: painted ones, which need no renderer, and a camera's."""

import torch

PAINTED = "task.observations.sight={terms: {spot: {func: toy_images.spot}}}"
CAMERA = (
    "task.scene.components.camera={func: tenonlab.sim.sensors.Camera, params: {asset_name: world,"
    " width: 12, height: 10, focal_length: 15, data_types: [rgb, depth], noise: 0.001,"
    " offset: {pos: [0, 0, 1], rot: [0, 1, 0, 0]}}}",
    "task.observations.sight={terms: {colour: {func: tenonlab.mdp.image},"
    " depth: {func: tenonlab.mdp.image, params: {data_type: depth}}}}",
)


def cnn(model):
    encoder = "{output_channels: [4], kernel_size: 3}"
    return (
        f"+agent.{model}={{class_name: CNNModel, cnn_cfg: {encoder}}}",
        f"agent.obs_groups.{model}=[policy,sight]",
    )


def spot(env, width: int = 8, nan_at: int = -1):
    """Two channels of 6 rows: a blur where the puck is, and the step of the episode."""
    x, y = env.sim.qpos.T[..., None, None]
    rows = torch.linspace(-1, 1, 6, device=env.device)[:, None]
    columns = torch.linspace(-1, 1, width, device=env.device)
    blur = torch.exp(-4 * ((columns - x) ** 2 + (rows - y) ** 2))
    image = torch.stack([blur, env.episode_length_buf[:, None, None].expand_as(blur)], dim=1)
    if env.common_step_counter == nan_at:
        image[1, 0, 2, 3] = torch.nan
    return image


def channels_last(env):
    return spot(env).permute(0, 2, 3, 1)
