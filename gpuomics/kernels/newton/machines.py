"""SVMs as libsvm fits them, with the hinge loss and a free intercept, but in the primal form.

The dual form needs samples x samples of memory, and about as many pivots as there are samples.
This form needs samples x features, and a number of Newton steps that hardly grows with either.
"""

from typing import NamedTuple

from gpuomics.backend import Array, Backend
from gpuomics.kernels.newton import solve as newton
from gpuomics.kernels.newton import space as spaces
from gpuomics.kernels.newton.space import COST, PANEL, PULL, SLACK, WEIGHTS

HEADROOM = 10.0
"""The intercept's constant feature is this much larger than the others, so that it moves freely."""
STIFF = 1e3
"""Beyond this C times the constant squared, a softer start keeps the Hessian well conditioned."""
TOLERANCE, PASSABLE = 1e-12, 1e-8
"""Relative duality gaps. At the first, weights agree with the dual form's to six digits or more.

The second serves where whole classes lie on the margin, as when the features carry no signal.
"""


class PrimalFits(NamedTuple):
    """A row per problem."""

    weights: Array
    intercept: Array
    converged: Array
    largest: Array  # of the dual coefficients. Below C it means a hard margin, whatever C is.


def bytes_per_problem(samples: int, features: int) -> int:
    """The working memory of `PrimalMachines`, without what `load` takes for a moment."""
    return spaces.bytes_per_problem(samples, features + 1) + newton.bytes_per_problem(features + 1)


class PrimalMachines:
    """`y` is problems x samples: +1 or -1, and 0 in the padding after a problem's samples."""

    def __init__(self, backend: Backend, y: Array, features: int) -> None:
        self.backend, self.y, self.warm = backend, y, False
        self.space = spaces.allocate(backend, len(y), y.shape[1], features + 1)
        self.space.sizes[:] = (y != 0).sum(axis=1)
        self.constant = backend.xp.empty(len(y))

    def load(self, problem: int, values: Array) -> None:
        """Give a problem its `values`, samples x features."""
        signed, (samples, features) = values * self.y[problem][:, None], values.shape
        if not self.warm:
            self.constant[problem] = HEADROOM * self.backend.xp.maximum(abs(signed).max(), 1.0)
            self.space.x[problem, 0, :samples, 0] = self.constant[problem] * self.y[problem]
        for panel in range(features // PANEL + 1):
            first = max(panel * PANEL, 1)  # the constant comes before the features
            part = signed[:, first - 1 : (panel + 1) * PANEL - 1]
            lanes = slice(first % PANEL, first % PANEL + part.shape[1])
            self.space.x[problem, panel, :samples, lanes] = part

    def keep(self, features: Array) -> None:
        """The next `load` brings only these features, in this order. Their weights stay."""
        weights = self.space.per_feature[:, WEIGHTS, 1:]
        weights[:, : len(features)] = weights.take(features, axis=1)
        weights[:, len(features) :] = 0.0

    def solve(self, cost: Array, features: int) -> PrimalFits:
        """Solve on the first `features`, from the last solution. A sample's `cost` is C or 0."""
        space = self.space
        space.per_sample[:, COST, : cost.shape[1]] = cost
        rules = newton.NewtonRules(
            features=features + 1,
            hinge=True,
            tolerance=TOLERANCE,
            passable=PASSABLE,
            most_steps=newton.MOST_STEPS,
            free_intercept=True,
            warm=self.warm,
        )
        stiffness = self.backend.xp.maximum(cost.max(axis=1) * self.constant**2 / STIFF, 1.0)
        sharpness = newton.FIRST_SHARPNESS["hinge"] / stiffness
        converged, self.warm = newton.solve_by(self.backend, space, rules, sharpness), True
        weights, largest = space.per_feature[:, WEIGHTS], space.per_sample[:, PULL].max(axis=1)
        intercept = self.constant * weights[:, 0] + self._shift_to_middle(cost > 0)
        return PrimalFits(weights[:, 1 : features + 1].copy(), intercept, converged, largest)

    def _shift_to_middle(self, used: Array) -> Array:
        """Where a range of intercepts is equally good, libsvm and the dual form take its middle.

        The loss bends at each shift that puts a sample on the margin. It falls until as many bends
        have passed as there are positive samples, and rises after the next one.
        """
        xp, y = self.backend.xp, self.y
        shifts = y * self.space.per_sample[:, SLACK, : y.shape[1]]
        bends, count = xp.sort(xp.where(used, shifts, xp.inf), axis=1), used.sum(axis=1)
        places = (used & (y > 0)).sum(axis=1)[:, None] - xp.arange(2)
        places = xp.maximum(xp.minimum(places, count[:, None] - 1), 0)
        return xp.where(count > 0, xp.take_along_axis(bends, places, axis=1).mean(axis=1), 0.0)
