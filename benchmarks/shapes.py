"""Inputs that no kernel was tuned on: one method's usual size, varied one thing at a time."""

from typing import NamedTuple

import numpy as np


class Shape(NamedTuple):
    samples: int
    features: int
    targets: int = 1
    classes: int = 3
    missing: float = 0.0
    levels: int | None = None  # round to about this many distinct values


class Inputs(NamedTuple):
    x: np.ndarray  # samples x features
    y: np.ndarray  # samples x targets; target i follows feature i
    labels: np.ndarray


def variations(usual: Shape, *, classes: bool = False, targets: bool = False) -> dict[str, Shape]:
    """`classes` and `targets` say whether the method has any."""
    shapes = {
        "small": usual._replace(samples=23, features=101, targets=min(usual.targets, 7)),
        "odd sizes": usual,
        "30% missing": usual._replace(missing=0.3),
        "heavy ties": usual._replace(levels=4),
        "10x samples": usual._replace(samples=10 * usual.samples),
        "10x features": usual._replace(features=10 * usual.features),
    }
    if targets:
        shapes["one target"] = usual._replace(targets=1)
    if classes:
        shapes["2 classes"] = usual._replace(classes=2)
        shapes["20 classes"] = usual._replace(classes=20)
    return shapes


def inputs(shape: Shape, seed: int = 7) -> Inputs:
    """Features that share a few factors, a twentieth of them shifted by class."""
    rng = np.random.default_rng(seed)
    labels = rng.permutation(shape.samples) % shape.classes
    x = rng.normal(size=(shape.samples, shape.features))
    x += 0.3 * rng.normal(size=(shape.samples, 5)) @ rng.normal(size=(5, shape.features))
    markers = rng.choice(shape.features, max(shape.features // 20, 2), replace=False)
    x[:, markers] += 0.6 * rng.normal(size=(shape.classes, len(markers)))[labels]
    y = 0.5 * x[:, np.arange(shape.targets) % shape.features]
    y += rng.normal(size=y.shape)
    if shape.levels:
        top = shape.levels - 1
        x, y = (np.clip(np.round(table + top / 2), 0, top) for table in (x, y))
    for table in (x, y) if shape.missing else ():
        table[rng.random(table.shape) < shape.missing] = np.nan
    return Inputs(x, y, labels)
