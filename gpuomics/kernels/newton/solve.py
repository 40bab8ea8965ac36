"""Take a batch through its steps."""

import math

import numpy as np

from gpuomics.backend import Array, Backend
from gpuomics.kernels.newton.algebra import differentiate, factorise, project
from gpuomics.kernels.newton.space import (
    CONVERGED,
    PANEL,
    RUNNING,
    SHARPNESS,
    SLACK,
    Space,
    column_items,
    padded_shape,
    panels,
)
from gpuomics.kernels.newton.steps import advance, judge, substitute

TOLERANCE = {"squared_hinge": 1e-6, "hinge": 1e-8}
"""The duality gap, which bounds the objective's distance from its minimum, relative to it."""
MOST_STEPS = 500


def bytes_per_problem(features: int) -> int:
    """The working memory of `solve`."""
    return 16 * padded_shape(0, features)[1] ** 2


def solve(backend: Backend, space: Space, features: int, loss: str) -> Array:
    """Fill in the weights and slacks, from a cold start. Returns which problems converged."""
    problems, columns = len(space.x), space.per_feature.shape[2]
    hessian, factor = (panels(backend, problems, columns, columns) for _ in range(2))
    order = backend.xp.arange(features, dtype=np.int32)
    cap, sharpness = (1.0, 0.5) if loss == "hinge" else (math.inf, 2.0)
    space.per_sample[:, SLACK], space.per_sample[:, SLACK + 1 :] = 1.0, 0.0
    space.per_feature[:], space.per_problem[:, SHARPNESS], space.status[:] = 0.0, sharpness, RUNNING
    items = problems * column_items(backend, features)
    groups = -(-space.x.shape[2] // (4 * min(PANEL, backend.width)))
    # A CPU runs items in order. Where they run at once, a row must wait for those above it.
    waves = [(0, features)] if backend.name == "numpy" else [(r, r + 1) for r in range(features)]
    for step in range(MOST_STEPS):
        backend.launch(advance, problems, space, features, cap, step > 0, width=1)
        backend.launch(differentiate, items, space, hessian, features, width=PANEL)
        backend.launch(judge, problems, space, hessian, features, TOLERANCE[loss], width=1)
        if int(space.status.min()) != RUNNING:
            break
        for rows in waves:
            backend.launch(
                factorise, items, space, hessian, factor, order, features, rows, width=PANEL
            )
        backend.launch(substitute, problems, space, factor, features, width=1)
        backend.launch(project, problems * groups, space, groups, width=PANEL)
    return space.status == CONVERGED
