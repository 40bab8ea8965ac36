"""Swaps, duplicates and noise, planted in a cohort for `qc` to find."""

import pandas as pd

KINDS = ("swap", "duplicate", "noise")


def plant(layers, kind, count, rng, spared=()):
    """Copies of `layers` with `count` faulty samples, and those samples' names.

    Each fault falls in a layer that is drawn at random. A duplicate overwrites one sample with
    another plus measurement error. Noise is drawn from each feature's own mean and spread, or is
    the sample's values in a random order.
    """
    layers = [layer.copy() for layer in layers]
    names = layers[0].index.intersection(layers[-1].index).difference(pd.Index(spared))
    free, faulty = list(rng.permutation(names)), []
    while len(faulty) + (kind == "swap") < count:
        layer, sample = layers[rng.integers(len(layers))], free.pop()
        error = layer.std().to_numpy() * rng.standard_normal(layer.shape[1])
        faulty.append(sample)
        if kind == "swap":
            faulty.append(free.pop())
            layer.loc[faulty[-2:]] = layer.loc[faulty[-2:][::-1]].to_numpy()
        elif kind == "duplicate":
            layer.loc[sample] = layer.loc[free.pop()].to_numpy() + 0.3 * error
        elif rng.random() < 0.5:
            layer.loc[sample] = layer.mean().to_numpy() + error
        else:
            layer.loc[sample] = rng.permutation(layer.loc[sample].to_numpy())
    return layers, faulty
