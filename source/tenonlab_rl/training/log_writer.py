"""Opening the writer that `agent.logger` names: TensorBoard's, or another of rsl_rl's."""

import importlib.util
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Protocol

from rsl_rl.utils import LogWriter, resolve_class
from torch.utils.tensorboard import SummaryWriter

from tenonlab.base.errors import BadKeyError, MissingExtraError
from tenonlab.base.schema import ConfigData
from tenonlab_rl.agent_cfg import AgentCfg
from tenonlab_rl.run_folder import writing

FLUSH_INTERVAL = 10  # s
_WANDB = {"class_name": "WandbLogWriter", "project_name": "tenonlab"}
_PACKAGE_OF_LOGGER = {"wandb": "wandb", "WandbLogWriter": "wandb", "NeptuneLogWriter": "neptune"}


class ScalarWriter(Protocol):
    def add_scalar(self, key: str, value: float, iteration: int, /) -> None: ...


def require_writer(cfg: AgentCfg) -> None:
    """Refuse a logger whose package is missing, before the run has a folder."""
    name = cfg.logger if isinstance(cfg.logger, str) else cfg.logger["class_name"]
    package = _PACKAGE_OF_LOGGER.get(name)
    if package and package not in sys.modules and importlib.util.find_spec(package) is None:
        raise MissingExtraError(
            f"agent.logger: this logger needs the package {package}. Run: pip install {package}"
        )


@contextmanager
def open_writer(
    cfg: AgentCfg, folder: Path, config: ConfigData, resumed_at: int | None
) -> Iterator[ScalarWriter]:
    """The writer of a run, new or resumed at an iteration. A hosted one gets `config`."""
    with writing(folder):
        writer = _build_writer(cfg, folder, resumed_at)
    with ExitStack() as stack:
        stack.enter_context(_quiet_writer_thread())
        if isinstance(writer, SummaryWriter):
            stack.callback(_close, writer, folder)
        if isinstance(writer, LogWriter):
            stack.enter_context(_hosted_run(writer, config))
        yield writer


def _close(writer: SummaryWriter, folder: Path) -> None:
    with writing(folder):
        writer.close()


def _build_writer(cfg: AgentCfg, folder: Path, resumed_at: int | None) -> ScalarWriter:
    if cfg.logger == "tensorboard":
        # A killed run has logged past its last checkpoint, and is about to repeat those iterations.
        purge_step = None if resumed_at is None else resumed_at + 1
        return SummaryWriter(str(folder), flush_secs=FLUSH_INTERVAL, purge_step=purge_step)
    writer_class, options = resolve_class(_WANDB if cfg.logger == "wandb" else cfg.logger)
    try:
        return writer_class(log_dir=str(folder), **options)
    except Exception as error:
        if not type(error).__module__.startswith("wandb"):
            raise
        raise BadKeyError(
            "agent.logger",
            f"W&B did not start: {error} To log without it, set WANDB_MODE=offline.",
        ) from None


@contextmanager
def _hosted_run(writer: LogWriter, config: ConfigData) -> Iterator[None]:
    env_config = {key: value for key, value in config.items() if key != "agent"}
    writer.store_config(env_config, config["agent"])
    try:
        yield
    except BaseException:
        writer.abort()
        raise
    writer.stop()


@contextmanager
def _quiet_writer_thread() -> Iterator[None]:
    """Hide the traceback of TensorBoard's thread on a full disk. The next write raises it too."""
    usual_hook = threading.excepthook

    def hook(failure: threading.ExceptHookArgs) -> None:
        is_tensorboards = type(failure.thread).__module__.startswith("tensorboard")
        if not (is_tensorboards and isinstance(failure.exc_value, OSError)):
            usual_hook(failure)

    threading.excepthook = hook
    try:
        yield
    finally:
        threading.excepthook = usual_hook
