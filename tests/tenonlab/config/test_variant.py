import sys

import pytest

from tenonlab import ConfigError
from tenonlab.config.check import check
from toy import toy_config


def shaping(task_keys, weight: float):
    term = {"func": "toy.distance", "weight": weight * task_keys["decimation"]}
    return {"rewards": {"before": term, "closeness": {"weight": 9.0}, "after": term}}


@pytest.fixture
def config(monkeypatch):
    monkeypatch.setitem(sys.modules, "varying", sys.modules[__name__])
    return toy_config("+task.variant={func: varying.shaping, params: {weight: '${task.reach}'}}")


def weights(config):
    return [(name, term.weight) for name, term in check(config).task.rewards.items()]


def test_its_terms_follow_the_settings_take_their_place_and_are_not_stored(config):
    assert weights(config) == [("before", 2.5), ("closeness", 2.0), ("after", 2.5)]
    assert weights(config.override("task.reach=1"))[0] == ("before", 5.0)
    assert list(config.resolved["task"]["rewards"]) == ["closeness"]


def test_a_section_that_the_user_has_removed_stays_so(config):
    assert weights(config.override("task.rewards=null")) == []


def test_a_wrong_parameter_is_named_by_the_key_that_it_came_from(config):
    with pytest.raises(ConfigError, match=r"task\.reach: expected a number"):
        check(config.override("task.reach=far"))
