import numpy as np
import torch
from scipy import stats

from tenonlab.math.random import Random


def source(envs=64, seed=0, term="term"):
    rng = Random(torch.zeros(envs, dtype=torch.long), seed)
    rng.enter(term)
    return rng


def series(rng, steps=200, columns=4):
    draws = []
    for _ in range(steps):
        rng.tick()
        rng.enter("term")
        draws.append(rng.uniform(0.0, 1.0, columns))
    return torch.stack(draws).numpy()


def test_each_distribution_is_what_it_says():
    rng = source(2000)
    assert (
        stats.kstest(rng.uniform(-1.0, 3.0, 10).flatten(), stats.uniform(-1, 4).cdf).pvalue > 0.01
    )
    assert stats.kstest(rng.normal(2.0, 0.5, 10).flatten(), stats.norm(2, 0.5).cdf).pvalue > 0.01
    assert (
        stats.kstest(rng.log_uniform(0.5, 8.0, 10).flatten(), stats.loguniform(0.5, 8).cdf).pvalue
        > 0.01
    )
    counts = rng.integers(3, 7, 10).flatten().bincount()
    assert counts[:3].sum() == 0 and len(counts) == 8
    assert stats.chisquare(counts[3:]).pvalue > 0.01


def test_steps_envs_columns_and_seeds_are_uncorrelated():
    draws = series(source())
    pairs = [(np.take(draws, range(3), axis), np.take(draws, range(1, 4), axis)) for axis in (1, 2)]
    pairs += [
        (draws[1:], draws[:-1]),
        (draws[1:, :, 0], draws[:-1, :, 1]),
        (draws, series(source(seed=1))),
    ]
    for a, b in pairs:
        assert abs(np.corrcoef(a.ravel(), b.ravel())[0, 1]) < 4 / np.sqrt(a.size)
    assert len(np.unique(draws)) > 0.99 * draws.size


def test_a_draw_depends_on_seed_env_term_and_counter_alone():
    expected = source(8).uniform(0.0, 1.0, 3)
    assert torch.equal(source(3).uniform(0.0, 1.0, 3), expected[:3])
    assert not torch.equal(source(8, term="other").uniform(0.0, 1.0, 3), expected)
    rng = source(8)
    rng.tick(torch.arange(8) == 2)
    assert (rng.uniform(0.0, 1.0, 3) != expected).any(1).tolist() == [i == 2 for i in range(8)]
