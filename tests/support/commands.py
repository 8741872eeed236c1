"""Running a command up to the point where it would train or play."""

from unittest import mock

from tenonlab_cli.main import main


def config_of(*arguments):
    """The resolved config that a command would train or play with."""
    with (
        mock.patch("tenonlab_rl.train.train", return_value={}) as train,
        mock.patch("tenonlab_rl.play.play", return_value={}) as play,
    ):
        assert main(arguments) == 0
    return (train.call_args.args[0] if train.called else play.call_args.kwargs["config"]).resolved
