"""Simulated plants of the kinds that process and control engineers meet.

Each takes a random generator and a number of samples, and gives the inputs and the measured output.
The inputs keep one regime throughout.
"""

import numpy as np
from scipy.signal import butter, lfilter


def _steps(rng, samples, hold, low=-1.0, high=1.0):
    """Random levels, each held for about `hold` samples."""
    lengths = rng.integers(hold // 2 + 1, 3 * hold // 2 + 1, samples)
    return np.repeat(rng.uniform(low, high, samples), lengths)[:samples]


def _smooth(rng, samples, cutoff):
    """Low-pass noise with an sd of one."""
    signal = lfilter(*butter(2, cutoff), rng.standard_normal(samples + 500))[500:]
    return signal / signal.std()


def _measured(rng, y, noise):
    return y + noise * y.std() * rng.standard_normal(len(y))


def _integrate(slope, start, inputs, substeps, step):
    state, states = np.array(start, float), []
    for held in inputs:
        states.append(state)
        for _ in range(substeps):
            state = state + step * np.array(
                slope(state + step / 2 * np.array(slope(state, held)), held)
            )
    return np.array(states)


def valve(rng, samples):
    """A saturating valve and a feed, and then a lag."""
    opening, feed = _steps(rng, samples, 12), _steps(rng, samples, 20)
    y = lfilter([0, 0.1], [1, -0.9], np.tanh(2 * opening) + 0.5 * feed)
    return np.c_[opening, feed], _measured(rng, y, 0.05)


def titration(rng, samples):
    """A lag, and then a steep curve."""
    u = _steps(rng, samples, 20)
    y = np.arcsinh(3000 * lfilter([0, 0.1], [1, -0.9], u))
    return u[:, None], _measured(rng, y, 0.01)


def reactor(rng, samples):
    """The concentration in a cooled tank with an exothermic reaction."""

    def slope(state, coolant):
        conversion, heat = state
        rate = 0.072 * (1 - conversion) * np.exp(heat / (1 + heat / 20))
        return rate - conversion, 8 * rate - heat + 2.5 * (coolant - heat)

    u = _steps(rng, samples, 15, -0.5, 1.8)
    return u[:, None], _measured(rng, _integrate(slope, [0.1, 0.5], u, 2, 0.1)[:, 0], 0.02)


def tanks(rng, samples):
    """The lower of two tanks that drain by Torricelli's law, and overflow."""

    def slope(state, pump):
        upper, lower = np.sqrt(np.maximum(state, 0))
        spilt = 5 * np.maximum(state - 1, 0)
        return pump - upper - spilt[0], upper - lower + 0.5 * spilt[0] - spilt[1]

    u = _steps(rng, samples, 30, 0.2, 1.2)
    return u[:, None], _measured(rng, _integrate(slope, [0.5, 0.5], u, 1, 0.08)[:, 1], 0.02)


def spring(rng, samples):
    """A lightly damped mass on a hardening spring."""
    u = 0.3 * _smooth(rng, samples, 0.3)
    slope = lambda x, force: (x[1], force - x[0] - 0.6 * x[0] ** 3 - 0.2 * x[1])  # noqa: E731
    return u[:, None], _measured(rng, _integrate(slope, [0, 0], u, 3, 0.2)[:, 0], 0.01)


def carriage(rng, samples):
    """A mass with friction, whose force comes from a position controller."""
    target, state, rows = _smooth(rng, samples, 0.006), np.zeros(2), []
    for wanted in target:
        force = 4 * (wanted - state[0]) - 2 * state[1] + 0.05 * rng.standard_normal()
        rows.append((force, state[0]))
        state = state + 0.1 * np.array([state[1], force - state[1] - 0.1 * np.tanh(20 * state[1])])
    force, position = np.transpose(rows)
    return force[:, None], _measured(rng, position, 0.001)


def linear(rng, samples):
    """Three inputs, a dead time and coloured noise, and nothing for a network to find."""
    u = np.column_stack([_steps(rng, samples, hold) for hold in (5, 15, 40)])
    y = (
        lfilter([0, 0.1, 0.08], [1, -1.5, 0.7], u[:, 0])
        + lfilter([0] * 7 + [0.1], [1, -0.9], u[:, 1])
        + lfilter([0, 0.3, -0.35], [1, -0.95], u[:, 2])
    )
    return u, y + lfilter([0.06], [1, -0.9], rng.standard_normal(samples))


def column(rng, samples):
    """Six correlated readings, of which three matter, and a slow disturbance that none shows."""
    causes = np.column_stack([_smooth(rng, samples, cutoff) for cutoff in (0.01, 0.03, 0.05, 0.1)])
    mixing = np.random.default_rng(0).normal(size=(4, 6))
    u = causes @ mixing + 0.3 * rng.standard_normal((samples, 6))
    drive = u[:, 0] - 0.6 * u[:, 2] + 0.15 * u[:, 0] * u[:, 3]
    y = lfilter([0] * 5 + [0.1], [1, -0.9], drive)
    return u, _measured(rng, y + 0.5 * y.std() * _smooth(rng, samples, 0.01), 0.005)


def exchanger(rng, samples):
    """The flow sets both the gain and the time constant, and the steam acts late."""
    flow, steam = _steps(rng, samples, 25, 0.3, 1.5), _steps(rng, samples, 10, 0, 1)
    u = np.c_[flow, steam]
    slope = lambda x, now: (now[1] - now[0] * x[0], 2 * (x[0] - x[1]))  # noqa: E731
    y = _integrate(slope, [0.5, 0.5], np.c_[flow, np.roll(steam, 6)], 1, 0.2)[:, 1]
    return u, _measured(rng, y, 0.05)


def circuit(rng, samples):
    """A filter, a diode and another filter."""
    u = _smooth(rng, samples, 0.3)
    inner = lfilter(*butter(2, 0.15), u)
    y = lfilter(*butter(2, 0.2), np.minimum(inner, 0.3 + 0.2 * inner))
    return u[:, None], _measured(rng, y, 0.01)


PLANTS = [valve, titration, reactor, tanks, spring, carriage, linear, column, exchanger, circuit]
