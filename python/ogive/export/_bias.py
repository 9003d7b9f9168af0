"""A soft sensor's bias filter as operations. The core's `bias.rs` explains it."""

from ogive._views.stepper import StepConstants, StepperState
from ogive.export._program import Correction, Given, Op, constant, gather

# A ramp this steep stands for a step.
_STEEP = 1e150
# Standardised values are limited to ± this, so that a product with zero clears an infinite one.
LARGEST = 1e100


def joined_ops(*parts: Op) -> Op:
    return gather([entry for part in parts for entry in part.entries()])


def either(is_first: Op, first: Op, second: Op) -> Op:
    return first * is_first + second * (constant(1) - is_first)


def is_positive(values: Op) -> Op:
    return (values.clamp(0, 1) * _STEEP).clamp(0, 1)


def magnitude(values: Op) -> Op:
    return values.apply("max", values * -1)


def lower_correction(results: Op, online: StepperState, constants: StepConstants) -> Correction:
    """`results` are standardised. The filter has the biases, the variances and the rejected."""
    width = results.size
    tuning = constants["bias"]
    given = Given(3 * width, (), "filter")
    gates: Op = Given(width, (), "gates")
    bias, variance, rejected = (given.take(range(at * width, (at + 1) * width)) for at in range(3))

    error = results - Given(width, (), "predicted")
    gates = gates * (constant(1) - is_positive(magnitude(error) - constants["absurd_output"]))
    surprise = (error - bias).clamp(-LARGEST, LARGEST)
    size = magnitude(surprise)
    limit = variance.apply("sqrt") * tuning["wild"]
    is_wild = is_positive(size - limit)
    is_confirmed = is_wild * is_positive(surprise * rejected)
    shift = surprise.apply("min", magnitude(rejected)).apply("max", magnitude(rejected) * -1)
    usual = (constant(1) - is_wild) * surprise * tuning["gain"]
    limited = size.apply("min", limit)
    moved = variance + (limited * limited - variance) * tuning["forgetting"]
    updated = [
        bias + is_confirmed * shift + usual,
        moved.clamp(tuning["least_variance"]),
        (is_wild - is_confirmed) * surprise,
    ]
    following = [
        either(gates, new, old)
        for new, old in zip(updated, (bias, variance, rejected), strict=True)
    ]
    return Correction(
        start=[
            *(each["value"] for each in online["biases"]),
            *(each["variance"] for each in online["biases"]),
            *(each["rejected"] for each in online["biases"]),
        ],
        recent=online["recent"],
        steps=online["steps"],
        oldest=constants["oldest"],
        next_filter=joined_ops(*following),
        is_used=(gates * (constant(1) - is_wild + is_confirmed)).reduce("max"),
    )
