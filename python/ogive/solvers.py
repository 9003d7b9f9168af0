"""Solvers with settings of their own, to pass as `solver=`.

They follow scikit-learn's conventions, so a search can reach inside them as `solver__momentum`.
"""

from dataclasses import dataclass

from ogive._common import checks
from ogive._common.sklearn import BaseEstimator
from ogive._views.solvers import Method, Rule

__all__ = ["LBFGS", "Adam", "ConjugateGradient", "LevenbergMarquardt", "Momentum", "Solver"]


class Solver(BaseEstimator):
    """The base of the solvers."""

    def _method(self) -> Method:
        raise NotImplementedError


@dataclass(eq=False, repr=False)
class ConjugateGradient(Solver):
    """Nonlinear conjugate gradients with restarts and a strong Wolfe line search.

    Parameters
    ----------
    beta : {"polak-ribiere", "fletcher-reeves"}
        The formula for the next direction; "pr" and "fr" for short. Polak-Ribière is never let
        below zero, and Fletcher-Reeves restarts when successive gradients are far from orthogonal.
    """

    beta: str = "polak-ribiere"

    def _method(self) -> Method:
        spelt = str(self.beta).lower().replace("_", "-").replace("è", "e").removesuffix("+")
        name = {"pr": "polak-ribiere", "fr": "fletcher-reeves"}.get(spelt, spelt)
        beta = checks.choice("beta", name, ("polak-ribiere", "fletcher-reeves"))
        return {"conjugate_gradient": {"beta": beta.replace("-", "_")}}


@dataclass(eq=False, repr=False)
class LBFGS(Solver):
    """Limited-memory BFGS.

    Parameters
    ----------
    memory : int
        How many past steps shape the next.
    """

    memory: int = 10

    def _method(self) -> Method:
        return {"lbfgs": {"memory": checks.count("memory", self.memory, most=200)}}


class LevenbergMarquardt(Solver):
    """Damped Gauss-Newton steps, for networks of up to 3,000 weights."""

    def _method(self) -> Method:
        return {"levenberg_marquardt": {}}


@dataclass(eq=False, repr=False)
class Momentum(Solver):
    """Gradient descent with momentum: Δw = −learning_rate·∂E/∂w + momentum·(the previous Δw).

    Parameters
    ----------
    learning_rate : float or "auto"
        E is the mean loss on standardised data. "auto" is stable for the network and batch size.
    momentum : float in [0, 1)
    batch_size : int, "auto" or None
        1 is online learning, and None or "full" is all the rows.
    schedule : {"adaptive", "constant"}
        "adaptive" halves the rate when the training loss has stopped falling.
    """

    learning_rate: float | str = "auto"
    momentum: float = 0.9
    batch_size: int | str | None = "auto"
    schedule: str = "adaptive"

    def _method(self) -> Method:
        momentum = checks.number("momentum", self.momentum, "[)", 0, 1)
        return _descent(self, {"momentum": {"momentum": momentum}})


@dataclass(eq=False, repr=False)
class Adam(Solver):
    """AdamW.

    Parameters
    ----------
    learning_rate, batch_size, schedule
        As for `Momentum`; "auto" is a rate of 0.01.
    beta1, beta2 : float in [0, 1)
        The memories of the gradient and of its square.
    weight_decay : float
        Each step shrinks the weights by learning_rate × this. It is apart from the estimator's
        `alpha`, which is a term of the objective under every solver.
    """

    learning_rate: float | str = "auto"
    batch_size: int | str | None = "auto"
    beta1: float = 0.9
    beta2: float = 0.999
    weight_decay: float = 0.0
    schedule: str = "adaptive"

    def _method(self) -> Method:
        rule: Rule = {
            "adam": {
                "beta1": checks.number("beta1", self.beta1, "[)", 0, 1),
                "beta2": checks.number("beta2", self.beta2, "[)", 0, 1),
                "weight_decay": checks.number("weight_decay", self.weight_decay, "[)", 0),
            }
        }
        return _descent(self, rule)


def _descent(solver: Momentum | Adam, rule: Rule) -> Method:
    rate = solver.learning_rate
    size = solver.batch_size
    if size is None or checks.is_word(size, "full"):
        size = 2**31
    return {
        "descent": {
            "rule": rule,
            "learning_rate": None
            if checks.is_word(rate, "auto")
            else checks.number("learning_rate", rate, "()", 0),
            "batch_size": None
            if checks.is_word(size, "auto")
            else checks.count("batch_size", size),
            "schedule": checks.choice("schedule", solver.schedule, ("adaptive", "constant")),
        }
    }


_BY_NAME: dict[str, type[Solver]] = {
    "cg": ConjugateGradient,
    "momentum": Momentum,
    "lbfgs": LBFGS,
    "adam": Adam,
    "lm": LevenbergMarquardt,
}


def _resolve(solver: object) -> Solver | None:
    """None for "auto"."""
    if isinstance(solver, Solver):
        return solver
    name = checks.choice("solver", solver, ("auto", *_BY_NAME), " or an object from ogive.solvers")
    return None if name == "auto" else _BY_NAME[name]()
