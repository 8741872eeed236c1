"""Domain randomisation of friction."""

from collections.abc import Sequence

import torch
from torch import Tensor

from tenonlab.base.errors import ConfigError
from tenonlab.base.origin import refuse_unless_stored
from tenonlab.base.schema import Range
from tenonlab.env import ManagerBasedRLEnv
from tenonlab.managers.declarations import selects
from tenonlab.managers.randomizer import Field, Layer, Randomizer
from tenonlab.math.masks import as_index, assign
from tenonlab.mdp._ranges import check_range
from tenonlab.sim.entity import Entity
from tenonlab.sim.selection import SceneEntityCfg
from tenonlab.sim.touching import geoms_at_sites, partners


@selects("body", "geom", "site")
class randomize_rigid_body_material(Randomizer):
    """Draw one friction coefficient per env, for every contact of the selected geoms.

    MuJoCo would take the larger of two geoms' values, so these are given priority over all others.
    Their `<pair>`s get the value too, and a `condim` of 1 becomes 3. Where the geoms of two such
    events meet, the event that runs later decides.

    Args:
        static_friction_range: The range of the coefficient of sliding friction.
        dynamic_friction_range: Null or the same range, because MuJoCo has one coefficient.
        restitution_range: [0, 0], because MuJoCo has no restitution.
        num_buckets: Draw among this many evenly spaced values. With null, any value in the range.
        asset_cfg: The entity, and its geoms: by their own names, or those of their bodies or of
            sites on them. With `geom_names` and another selector, the geoms that both select.
    """

    def __init__(
        self,
        env: ManagerBasedRLEnv,
        static_friction_range: Range,
        dynamic_friction_range: Range | None = None,
        restitution_range: Range = (0.0, 0.0),
        num_buckets: int | None = None,
        asset_cfg: SceneEntityCfg = SceneEntityCfg("robot"),
    ) -> None:
        self._low, self._high = check_range("static_friction_range", static_friction_range)
        self._num_buckets = num_buckets
        if self._low < 0 or (num_buckets is not None and num_buckets < 1):
            raise ConfigError(
                "static_friction_range must not be negative, and num_buckets must be 1 or more."
            )
        if dynamic_friction_range not in (None, static_friction_range) or any(restitution_range):
            raise ConfigError(
                "MuJoCo has one coefficient of friction and none of restitution. "
                "Remove dynamic_friction_range and restitution_range."
            )
        self._sim = env.sim
        self._geoms = selected_geoms(env, asset_cfg)
        self._partners = {geom: partners(env.sim.model, geom) for geom in self._geoms}
        if not any(self._partners.values()) and not env.sim.model.nflex:
            refuse_unless_stored(_never_in_contact(env))

        sliding = env.sim.model_field("geom_friction")[..., 0]
        default = env.sim.model_default("geom_friction")[:, 0]
        self.layers = [Layer("friction", Field(sliding, default), self._geoms, "abs")]
        self._take_contacts(left_to_others=set())

    def link(self, earlier: Sequence[Randomizer], later: Sequence[Randomizer]) -> None:
        taken: set[int] = set()
        for other in later:
            if isinstance(other, randomize_rigid_body_material):
                taken.update(other._geoms)
        own = set(self._geoms)
        met = {partner for geom in own - taken for partner in self._partners[geom]}
        if met and met <= taken - own:
            error = ConfigError(
                "it has no effect, because its geoms touch only those of a later friction event, "
                "which decides for both. Remove one of the two."
            )
            refuse_unless_stored(error)
        self._take_contacts(left_to_others=taken - own)

    def __call__(self, env: ManagerBasedRLEnv, mask: Tensor) -> None:
        fraction = env.rng.uniform(0.0, 1.0, 1)
        if self._num_buckets is not None:
            bucket = (fraction * self._num_buckets).floor()
            fraction = (bucket + 0.5) / self._num_buckets
        coefficient = self._low + (self._high - self._low) * fraction
        self.layers[0].set(mask, coefficient)
        if self._pair_friction is not None:
            assign(self._pair_friction, mask, coefficient.unsqueeze(-1), self._pair_ids)
        env.sim.update_model(mask)

    def _take_contacts(self, left_to_others: set[int]) -> None:
        """Decide the friction of all contacts of the geoms, but for those with `left_to_others`."""
        sim = self._sim
        sim.give_priority(self._geoms)
        if self._high > 0:
            sim.give_friction(self._geoms)
        pairs = []
        for pair in range(sim.model.npair):
            ends = {int(sim.model.pair_geom1[pair]), int(sim.model.pair_geom2[pair])}
            if not ends.isdisjoint(self._geoms) and ends.isdisjoint(left_to_others):
                pairs.append(pair)
        self._pair_ids = as_index(pairs, sim.device)
        # A pair has a coefficient for each of two tangents.
        self._pair_friction = sim.model_field("pair_friction")[..., :2] if pairs else None


def selected_geoms(env: ManagerBasedRLEnv, asset_cfg: SceneEntityCfg) -> list[int]:
    asset = env.scene.get(asset_cfg.name, Entity)
    model = env.sim.model
    geoms = torch.tensor(asset.ids["geom"], dtype=torch.long, device=env.device)
    geoms_by_name: list[int] = geoms[asset_cfg.geom_ids].tolist()

    others = SceneEntityCfg(
        asset_cfg.name, body_names=asset_cfg.body_names, site_names=asset_cfg.site_names
    )
    ids: dict[str, list[int]] = {"body": [], "geom": [], "site": []}
    for kind, index in others.elements(asset):
        ids[kind].append(asset.ids[kind][index])
    chosen = {geom for geom in geoms_by_name if model.geom_bodyid[geom] in ids["body"]}
    chosen.update(ids["geom"])
    if ids["site"]:
        chosen.update(*geoms_at_sites(model, ids["site"]))

    selected = [geom for geom in geoms_by_name if geom in chosen]
    if not selected:
        raise ConfigError("asset_cfg selects no geom. Name bodies that have geoms of their own.")
    return selected


def _never_in_contact(env: ManagerBasedRLEnv) -> ConfigError:
    problem = "it has no effect, because the selected geoms collide with nothing."
    for name, component in env.cfg.task.scene.components.items():
        if "friction" in component.params:
            return ConfigError(
                f"{problem} '{name}' makes its own contacts, with one friction for all envs. "
                f"Remove this event, and set task.scene.components.{name}.params.friction."
            )
    return ConfigError(
        f"{problem} Select geoms that collide, give them something to touch, such as "
        "`task.scene.ground={}`, or remove this event."
    )
