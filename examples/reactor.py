"""A fed-batch reactor whose growth rate is unknown, learnt from three batches.

The mass balances are known, so the network has only to supply the growth rate as a function of the
substrate (Psichogios and Ungar). The batches are simulated, and their measurements are noisy.
"""

import numpy as np
import ogive
import pandas as pd
from scipy.integrate import solve_ivp

FEED_STRENGTH = 40.0  # g/L of substrate


def balances(v):
    dilution, growth = v["feed"] / v["volume"], v["rate"] * v["biomass"]
    return {
        "biomass": growth - dilution * v["biomass"],
        "substrate": -growth / v["yield"] + dilution * (FEED_STRENGTH - v["substrate"]),
        "volume": v["feed"],
    }


def true_rate(substrate):
    """Haldane's law: too much substrate inhibits growth."""
    return 0.5 * substrate / (1.5 + substrate + substrate**2 / 12)


def batch(seed, noise=0.01):
    """The feed, the measurements and the truth, every quarter of an hour for twelve hours."""
    rng = np.random.default_rng(seed)
    u = pd.DataFrame({"hours": np.arange(48) / 4, "feed": np.repeat(rng.uniform(0, 0.2, 6), 8)})
    names, states = ["biomass", "substrate", "volume"], [[rng.uniform(1, 2), rng.uniform(2, 12), 2]]

    def slopes(_, state, feed):
        known = {"feed": feed, "rate": true_rate(state[1]), "yield": 0.5}
        return list(balances(dict(zip(names, state, strict=True)) | known).values())

    for feed in u["feed"][:-1]:
        states.append(solve_ivp(slopes, (0, 0.25), states[-1], args=(feed,), rtol=1e-8).y[:, -1])
    truth = pd.DataFrame(states, columns=names)
    return u, truth * (1 + noise * rng.standard_normal(truth.shape)), truth


def compare(first_seed=0):
    """The hybrid model, and its error and a black box's on a new batch, in sds of the truth."""
    u, y, _ = map(list, zip(*(batch(first_seed + index) for index in range(3)), strict=True))
    hybrid = ogive.HybridRegressor(
        balances,
        unknowns={"rate": 0.1},
        inputs=["substrate"],
        constants={"yield": 0.7},
        balance=True,
        random_state=0,
    ).fit(u, y, t="hours")
    black_box = ogive.NARX(random_state=0).fit([each[["feed"]] for each in u], y)

    new_u, new_y, truth = batch(first_seed + 3)
    given = max(black_box.warmup_, 1)
    runs = (model.simulate(new_u, new_y[:given]) for model in (hybrid, black_box))
    misses = (((run - truth) / truth.std())[given:].to_numpy() for run in runs)
    return hybrid, *(np.sqrt(np.mean(miss**2)) for miss in misses)


if __name__ == "__main__":
    hybrid, hybrid_error, black_box_error = compare()
    print(hybrid.summary())
    substrate = np.array([0.5, 1, 2, 4, 8])
    learnt = hybrid.predict_unknowns({"substrate": substrate})["rate"]
    rates = {"substrate": substrate, "learnt rate": learnt, "true rate": true_rate(substrate)}
    print(f"\n{pd.DataFrame(rates).round(3).to_string(index=False)}")
    print(f"\nError on a new batch: hybrid {hybrid_error:.3f}, black box {black_box_error:.3f}")
