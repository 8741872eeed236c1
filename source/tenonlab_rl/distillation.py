"""rsl_rl's teacher-student distillation on one of our envs.

The student drives, the teacher labels each state with its own action, and the student is fitted to
those labels, as in DAgger. The student is the run's `agent.actor`, so all that plays, evaluates or
exports a policy takes it as any other.
"""

from dataclasses import asdict

from rsl_rl.models import MLPModel
from torch import Tensor

from tenonlab.base.errors import BadKeyError
from tenonlab.base.schema import ConfigData
from tenonlab.env import ManagerBasedRLEnv, Observations
from tenonlab_rl.agent_cfg import AgentCfg
from tenonlab_rl.cfg import DistillationCfg
from tenonlab_rl.checkpoint import RankState, SharedState
from tenonlab_rl.learner import Learner
from tenonlab_rl.networks import pool_statistics, require_fitting_model
from tenonlab_rl.policy import first_mismatch, load_weights
from tenonlab_rl.teacher import KEY, Teacher


class Distiller(Learner):
    """A learner whose algorithm is `Distillation`, with a teacher in the place of the critic.

    Args:
        env: The env to learn in, which has the teacher's observation groups too.
        agent: The `agent` keys. Those of the critic and of PPO are not read.
        cfg: The `distillation` keys.
        teacher: The policy to imitate.
        multi_gpu: rsl_rl's description of the ranks, or None for a lone process.
    """

    learning_rate_key = "distillation.learning_rate"

    def __init__(
        self,
        env: ManagerBasedRLEnv,
        agent: AgentCfg,
        cfg: DistillationCfg,
        teacher: Teacher,
        multi_gpu: dict[str, int] | None = None,
    ) -> None:
        self._cfg = cfg
        self._teacher = teacher
        super().__init__(env, agent, multi_gpu)
        network = self._networks["teacher"]
        if mismatch := first_mismatch(network, teacher.weights):
            problem = f"{teacher.path} does not fit this task. Its actor {mismatch}."
            cure = "Leave its actions, commands and sensors as they were, and add the student's."
            raise BadKeyError(KEY, f"{problem} {cure}")
        load_weights(network, teacher.weights, "teacher")

    def begin_iteration(self, fraction: float) -> None:
        cfg = self._cfg
        change = (cfg.final_learning_rate or cfg.learning_rate) - cfg.learning_rate
        self.set_learning_rate(cfg.learning_rate + change * fraction)

    def load_weights(self, shared: SharedState) -> None:
        load_weights(self.actor, shared["actor_state_dict"], "actor")

    def load_state(self, shared: SharedState, own: RankState) -> None:
        super().load_state(shared, own)
        self.algorithm.last_student_hidden_state = self.actor.get_hidden_state()

    def _observation_sets(self, cfg: AgentCfg) -> dict[str, list[str]]:
        return {"student": cfg.obs_groups["actor"], "teacher": self._teacher.obs_groups}

    def _options(self, cfg: AgentCfg) -> ConfigData:
        require_fitting_model(self.env, cfg, "actor")
        algorithm = asdict(self._cfg) | {"class_name": "Distillation"}
        del algorithm["teacher"], algorithm["final_learning_rate"]
        return asdict(cfg) | {
            "algorithm": algorithm,
            "student": cfg.actor,
            "teacher": self._teacher.model,
            "obs_groups": self._observation_sets(cfg),
        }

    def _other_networks(self) -> dict[str, MLPModel]:
        return {"teacher": self.algorithm.teacher}

    def _extend_algorithm(self, cfg: AgentCfg) -> None:
        """It has no symmetry augmentation, and batch normalisation suits it as it is."""

    def _update_batch_norms(self) -> None:
        pool_statistics(self.actor)

    def _batch_size(self) -> int:
        return self.env.num_envs

    def _bootstrapped(self, reward: Tensor, cut_short: Tensor, final_obs: Observations) -> Tensor:
        return reward

    def _saved_algorithm(self) -> SharedState:
        return SharedState(
            actor_state_dict=self.actor.state_dict(),
            critic_state_dict={},
            optimizer_state_dict=self.algorithm.optimizer.state_dict(),
            teacher=self._teacher.saved,
        )

    def _load_algorithm(self, shared: SharedState) -> None:
        self.actor.load_state_dict(shared["actor_state_dict"])
        self.algorithm.optimizer.load_state_dict(shared["optimizer_state_dict"])
