"""One step of a dynamic model as a program. The state is the members' delay lines."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from operator import add
from typing import Literal

import numpy as np

from ogive._dynamic.stepper import Stepper
from ogive._views.dynamic_model import (
    DiagramBlock,
    Domain,
    DynamicMember,
    Envelope,
    Scales,
    Tap,
    Unit,
)
from ogive._views.stepper import Ring
from ogive.export import _layers
from ogive.export._bias import LARGEST, either, is_positive, joined_ops, lower_correction, magnitude
from ogive.export._program import (
    FAR,
    Entry,
    Given,
    Memory,
    Op,
    Present,
    Program,
    constant,
    dense,
    gather,
)


def _taps(block: DiagramBlock) -> list[Tap]:
    """What a block reads. No model that can be exported has an equation."""
    if "network" in block:
        return block["network"]["from"]
    if "mean" in block:
        mean = block["mean"]
        return [{"variable": mean["total"], "lag": 0}, {"variable": mean["count"], "lag": 0}]
    return [term["tap"] for term in block["sum"]["terms"]]


def _run(member: DynamicMember, values: dict[tuple[int, int], Entry]) -> None:
    """Adds each computed variable to `values`, which is by (variable, lag)."""
    system = member["system"]
    weights = np.array(member["weights"])
    sizes = [
        links["start"] + links["sources"] * links["nodes"]
        for links in (each["links"][-1] for each in system["networks"])
    ]
    for block in system["step"]:
        sources = gather([values[tap["variable"], tap["lag"]] for tap in _taps(block)])
        if "network" in block:
            first = block["network"]["to"]
            index = block["network"]["network"]
            result = _layers.network(
                sources, system["networks"][index], weights[sum(sizes[:index]) :]
            )
        elif "mean" in block:
            first = block["mean"]["to"]
            result = sources.take([0]) / sources.take([1]).clamp(1)
        else:
            first = block["sum"]["to"]
            terms = block["sum"]["terms"]
            one = constant(1).entries()[0]
            factors = [one if term["times"] is None else values[term["times"], 0] for term in terms]
            sources = sources * gather(factors) if set(factors) != {one} else sources
            result = (sources * [term["coefficient"] for term in terms]).reduce("sum")
        values.update({(first + index, 0): entry for index, entry in enumerate(result.entries())})


def _middle_mean(outputs: list[Op]) -> Op:
    """The mean of the middle half, after an odd-even transposition sort."""
    count = len(outputs)
    for turn in range(count):
        for low in range(turn % 2, count - 1, 2):
            outputs[low : low + 2] = (
                outputs[low].apply(end, outputs[low + 1]) for end in ("min", "max")
            )
    middle = outputs[(count + 1) // 4 : count - (count + 1) // 4]
    mean: Op = reduce(add, middle) * (1 / len(middle))
    return mean


@dataclass(frozen=True)
class _Kept:
    """Values of the last sample, and their place in the state."""

    values: Op
    place: slice


class _Delays:
    """The state, which grows by a number for each delayed value that a step reads."""

    def __init__(self) -> None:
        self.state = Given(0, (), "state")
        self.start: list[float] = []
        self.following: list[Entry] = []

    def read(self, ring: Ring, variable: int, lag: int) -> Entry:
        row = (ring["time"] - lag) & ring["mask"]
        self.start.append(ring["values"][row * ring["width"] + variable])
        self.state.size += 1
        return self.state, self.state.size - 1

    def last_outputs(self, member: DynamicMember, ring: Ring) -> _Kept:
        """While a member's delay lines fill, they are the measured ones."""
        system = member["system"]
        start = len(self.following)
        layout = system["layout"]
        first = system["predicted"] if ring["time"] > system["history"] else layout["inputs"]
        values = gather([self.read(ring, first + k, 1) for k in range(layout["outputs"])])
        self.following += values.entries()
        return _Kept(values, slice(start, len(self.following)))

    def keep(self, last: _Kept, values: Op, is_between: Op) -> None:
        self.following[last.place] = either(is_between, last.values, values).entries()

    def step(self, member: DynamicMember, ring: Ring, given: Op) -> Op:
        """A member's outputs, from the given variables."""
        system = member["system"]
        values = {(variable, 0): entry for variable, entry in enumerate(given.entries())}
        taps = [tap for block in system["step"] for tap in _taps(block)]
        lines = sorted({(tap["variable"], lag + 1) for tap in taps for lag in range(tap["lag"])})
        values |= {line: self.read(ring, *line) for line in lines}
        _run(member, values)
        self.following += [values[variable, lag - 1] for variable, lag in lines]
        outputs = range(system["predicted"], system["predicted"] + system["layout"]["outputs"])
        return gather([values[variable, 0] for variable in outputs])


def _scores(values: Op, limits: Sequence[Unit | None]) -> Op:
    """The extrapolation of each value, which is zero for one with no limits."""
    limits = limits or [None] * values.size
    centres = [each["centre"] if each else 0 for each in limits]
    return magnitude((values - centres) * [1 / each["scale"] if each else 0 for each in limits])


@dataclass(frozen=True)
class _Units:
    """Between the outputs in the user's units and the standardised ones."""

    scales: Scales

    def _part(self, name: Literal["centre", "scale"]) -> list[float]:
        return [unit[name] for unit in self.scales["outputs"]]

    def standardise(self, y: Op) -> Op:
        def transformed(place: int, domain: Domain) -> Op:
            own = y.take([place])
            return (
                own.clamp(domain["logged"]["floor"]).apply("log")
                if isinstance(domain, dict)
                else own
            )

        joined = joined_ops(*(transformed(*each) for each in enumerate(self.scales["domains"])))
        return ((joined - self._part("centre")) / self._part("scale")).clamp(-LARGEST, LARGEST)

    def to_user(self, standardised: Op) -> Op:
        values = standardised * self._part("scale") + self._part("centre")

        def restored(place: int, domain: Domain) -> Op:
            own = values.take([place])
            if isinstance(domain, dict):
                return _layers.LINKS["log"](own)
            return own.clamp(0) if domain == "non_negative" and not self.scales["inputs"] else own

        return joined_ops(*(restored(*each) for each in enumerate(self.scales["domains"])))


def _bad_columns(scales: Scales, columns: _layers.Columns, is_absurd: Op) -> dict[int, Op]:
    """For each numeric column that is read, by its position: 1 if it is missing or absurd."""
    found = {}
    for position, column in enumerate(scales["encoding"]["columns"]):
        own = [at for at, each in enumerate(scales["inputs"]) if each["column"] == position]
        if own and "numeric" in column["kind"]:
            is_missing = constant(1) - gather([columns.cell(Present(column["name"]))])
            found[position] = joined_ops(is_missing, is_absurd.take(own)).reduce("max")
    return found


def _input_score(inputs: Op, envelope: Envelope) -> Op:
    scores = [constant(0), *([_scores(inputs, envelope["inputs"])] if inputs.size else [])]
    if relations := envelope["relations"]:
        loadings = np.transpose([each["loadings"] for each in relations])
        sums = dense(inputs, loadings, np.zeros(len(relations)))
        scores.append(_scores(sums, [each["limits"] for each in relations]))
    return joined_ops(*scores).reduce("max")


def _within_reach(networks: Op, linear: Op, limits: Sequence[Unit | None], reach: float) -> Op:
    limits = limits or [None] * linear.size
    lows = [each["centre"] - reach * each["scale"] if each else -FAR for each in limits]
    highs = [each["centre"] + reach * each["scale"] if each else FAR for each in limits]
    return networks.apply("max", linear.apply("min", lows)).apply("min", linear.apply("max", highs))


def lower_step(stepper: Stepper) -> Program:
    """The same steps as the core's `online.rs`, `stepper.rs` and `blend.rs`."""
    fitted = stepper._fitted
    online = stepper._core.state()
    model = fitted.model
    rings = online["state"]["rings"]
    scales = model.scales()
    envelope = model.envelope()
    blend = model.blend()
    constants = model.step_constants()
    units = _Units(scales)
    delays = _Delays()
    columns = _layers.Columns(scales["encoding"]["columns"])
    width = len(scales["outputs"])
    members = model.members()
    weights = blend["linear_weights"]
    is_between = Given(1, (), "between")

    # The last inputs are held between samples, and in place of bad ones.
    inputs = columns.inputs({"inputs": scales["inputs"], "tables": []})
    n_held = constant(0)
    if inputs.size:
        inputs = inputs.clamp(-LARGEST, LARGEST)
        is_absurd = is_positive(_scores(inputs, envelope["inputs"]) - constants["absurd"])
        is_bad = _bad_columns(scales, columns, is_absurd)
        n_held = reduce(add, is_bad.values(), n_held)
        is_held = joined_ops(
            *(is_bad.get(each["column"], constant(0)) for each in scales["inputs"])
        )
        last = gather([delays.read(rings[0], variable, 1) for variable in range(inputs.size)])
        inputs = either(is_held.apply("max", is_between), last, inputs)
        delays.following += inputs.entries()
    measured = units.standardise(Given(width, (), "measured"))
    last_outputs = delays.last_outputs(members[0], rings[0])
    is_sane = constant(1) - is_positive(
        magnitude(measured - last_outputs.values) - constants["absurd_output"]
    )
    is_sample = constant(1) - is_between
    gates = Given(width, (), "gates") * is_sane * is_sample
    interval = Given(1, (), "interval") / scales["time_unit"]
    score = _input_score(inputs, envelope)

    def outputs_of(place: int, measured: Op = measured, gates: Op = gates) -> Op:
        given = joined_ops(inputs, measured, gates, interval, constant(np.zeros(width)))
        outputs = delays.step(members[place], rings[place], given)
        if place == 0:
            delays.keep(last_outputs, outputs, is_between)
        return outputs

    def guided(place: int, linear: Op, trust: Op) -> Op:
        last = delays.last_outputs(members[place], rings[place])
        limits = envelope["outputs"]
        beyond = _scores(last.values, limits) - _scores(linear, limits).clamp(1)
        pull = (beyond * (1 / constants["strayed"])).clamp(0, 1).apply("max", constant(1) - trust)
        own = outputs_of(
            place, either(gates, measured, linear), either(gates, constant(1), pull * is_sample)
        )
        delays.keep(last, own, is_between)
        return own

    networks = range(len(members) - len(weights))
    if not weights:
        predicted = _middle_mean([outputs_of(place) for place in networks])
    else:
        weighted = (outputs_of(len(networks) + at) * weight for at, weight in enumerate(weights))
        predicted = linear = reduce(add, weighted)
    if weights and networks:
        no_trust = constants["no_trust"]
        trust = ((constant(no_trust) - score) * (1 / (no_trust - 1))).clamp(0, 1)
        middle = _middle_mean([guided(place, linear, trust) for place in networks])
        departure = trust * (_within_reach(middle, linear, envelope["outputs"], no_trust) - linear)
        predicted = linear + departure * blend["network_shares"]

    of_outputs = _scores(predicted, envelope["outputs"]) * (constant(1) - gates)
    score = joined_ops(score, of_outputs).reduce("max")
    memory = Memory(
        start=delays.start,
        next_state=gather(delays.following),
        predicted=predicted,
        flags=joined_ops(n_held, score),
        correction=lower_correction(
            units.standardise(Given(width, (), "measured")), online, constants
        ),
        trouble=(predicted * predicted).reduce("sum") / constants["blow_up"] ** 2,
        interval=scales["time_unit"],
        max_step=scales["time_unit"] * scales["max_step"] if fitted.is_continuous else FAR,
        seconds=fitted.form.seconds,
    )
    biases = Given(3 * width, (), "filter").take(range(width))
    return Program(
        is_text=columns.is_text,
        answer=units.to_user(predicted + biases),
        titles=fitted.form.head.titles,
        labels=None,
        is_flat=width == 1,
        array_columns=None,
        cells_of=lambda _: [],
        memory=memory,
    )
