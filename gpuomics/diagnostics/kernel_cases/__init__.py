"""Small standard cases that between them reach every kernel: a module of `CASES` per method."""

import pkgutil
from collections.abc import Callable
from importlib import import_module
from typing import NamedTuple

import numpy as np

Compute = Callable[[str | None, int | None], np.ndarray]


class Case(NamedTuple):
    """`build(models, samples, features)` returns a function of backend and `n_jobs`.

    Backends must agree on what that function returns to `tolerance`.
    """

    build: Callable[[int, int, int], Compute]
    timed_shape: tuple[int, int]
    checked: tuple[int, int, int] = (4, 60, 300)
    tiny: tuple[int, int, int] = (1, 12, 30)  # for the CUDA simulator
    tolerance: float = 1e-9


def all_cases() -> dict[str, Case]:
    """By name."""
    modules = (
        import_module(f"{__name__}.{found.name}") for found in pkgutil.iter_modules(__path__)
    )
    return {name: case for module in modules for name, case in module.CASES.items()}
