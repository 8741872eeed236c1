"""Rewards on contacts and feet. `sensor_cfg` names a contact sensor, and some of its bodies.

Each returns one value per env. Penalties are positive, and take a negative weight.
"""

from torch import Tensor

from tenonlab.base.errors import ConfigError
from tenonlab.env import ManagerBasedRLEnv
from tenonlab.managers.declarations import selects
from tenonlab.mdp.rewards import STEPPING_COMMAND_NORM
from tenonlab.mdp.sensors import contact_sensor, sensed_points
from tenonlab.sim.entity import Entity
from tenonlab.sim.selection import SceneEntityCfg


@selects("body", "geom", "site")
def desired_contacts(
    env: ManagerBasedRLEnv, sensor_cfg: SceneEntityCfg, threshold: float = 1.0
) -> Tensor:
    """A penalty for touching nothing with any of the bodies, as in a jump.

    Args:
        sensor_cfg: A contact sensor, and those of its bodies of which one should be in contact.
        threshold: The net contact force above which a body counts, in N.

    Returns:
        1 where none is in contact, and else 0. Shape (num_envs,).
    """
    sensor = contact_sensor(env, sensor_cfg)
    in_contact = sensor.force[:, sensor_cfg.body_ids] > threshold
    return (~in_contact.any(1)).float()


@selects("body", "geom", "site")
def contact_forces(env: ManagerBasedRLEnv, threshold: float, sensor_cfg: SceneEntityCfg) -> Tensor:
    """A penalty for hard contacts.

    Args:
        threshold: The net contact force up to which a body pays nothing, in N.
        sensor_cfg: A contact sensor, and some of its bodies.

    Returns:
        The sum of the forces in excess of `threshold`, in N. Shape (num_envs,).
    """
    sensor = contact_sensor(env, sensor_cfg)
    excess = sensor.force[:, sensor_cfg.body_ids] - threshold
    return excess.clamp(min=0.0).sum(1)


@selects("body", "geom", "site")
def feet_air_time_positive_biped(
    env: ManagerBasedRLEnv, command_name: str, threshold: float, sensor_cfg: SceneEntityCfg
) -> Tensor:
    """A reward for standing on one foot while the other swings, paid at every step.

    Args:
        command_name: A velocity command. Nothing is paid while its norm is 0.1 or less. The yaw
            rate counts in that norm, so that turning on the spot takes steps too.
        threshold: The most that is paid, in s.
        sensor_cfg: A contact sensor, and the two feet among its bodies.

    Returns:
        How long that stance has lasted, up to `threshold`, in s. Shape (num_envs,).
    """
    sensor = contact_sensor(env, sensor_cfg)
    contact_time = sensor.current_contact_time[:, sensor_cfg.body_ids]
    air_time = sensor.current_air_time[:, sensor_cfg.body_ids]
    if contact_time.shape[1] != 2:
        raise ConfigError(
            f"a biped has two feet, and sensor_cfg selects {contact_time.shape[1]}. "
            "Select two, or use feet_air_time."
        )
    if threshold <= 0:
        raise ConfigError(f"threshold must be above 0, and is {threshold}.")
    on_one_foot = (contact_time > 0).sum(1) == 1
    stance_time = (contact_time + air_time).amin(1)  # For each foot, one of the two is zero.
    command = env.command_manager.get_command(command_name)
    moving = command.norm(dim=1) > STEPPING_COMMAND_NORM
    return stance_time.clamp(max=threshold) * (on_one_foot & moving)


@selects("body", "geom", "site")
class feet_slide:
    """A penalty for moving a foot along the ground while it is in contact.

    Args:
        sensor_cfg: A contact sensor, and the feet among what it senses. Their origins count.
        asset_cfg: The same feet on their entity, as Isaac Lab needs them. It may be left out.
    """

    def __init__(
        self,
        env: ManagerBasedRLEnv,
        sensor_cfg: SceneEntityCfg,
        asset_cfg: SceneEntityCfg | None = None,
    ) -> None:
        self._sensor = contact_sensor(env, sensor_cfg)
        self._columns = sensor_cfg.body_ids
        asset = env.scene.get(self._sensor.asset_name, Entity)
        self._feet = sensed_points(env, self._sensor, self._columns)
        if asset_cfg is not None and (
            asset_cfg.name != asset.name
            or set(asset_cfg.elements(asset)) != set(self._feet.elements)
        ):
            raise ConfigError(
                "asset_cfg and sensor_cfg select different feet. Select the same, or remove "
                "asset_cfg."
            )

    def __call__(self, env: ManagerBasedRLEnv) -> Tensor:
        """The sum of the horizontal speeds of the feet in contact, in m/s. Shape (num_envs,)."""
        in_contact = self._sensor.force[:, self._columns] > self._sensor.force_threshold
        speed = self._feet.lin_vel_w[..., :2].norm(dim=2)
        return (speed * in_contact).sum(1)
