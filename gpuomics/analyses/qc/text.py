"""The answer, the methods paragraph and the figures of `qc`."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from gpuomics.analyses.qc.findings import FLAGS, LAYER_NAMES
from gpuomics.analyses.qc.layer import Layer
from gpuomics.results.plots import Heatmap, Plot, Scatter
from gpuomics.stats.sample_matching import LEAST_GENES, LEAST_SAMPLES, SampleMatches
from gpuomics.tables.names import examples

MOST_COLOURS = 12
MOST_LABELS = 20
SIGNIFICANT = 0.01
_KINDS = {
    "swap": "swapped",
    "mismatch": "mismatched",
    "duplicate": "duplicated",
    "outlier": "outlying",
}


def answer(
    tables: Mapping[str, pd.DataFrame],
    layers: Sequence[Layer],
    matches: SampleMatches | None,
    undecided: Sequence[str],
) -> str:
    """What was flagged, what to do about it, and which label shapes the data most."""
    flags = tables["samples"]["flag"]
    found = [
        f"{(flags == flag).sum():,} {_KINDS[flag]} ({examples(flags.index[flags == flag])})"
        for flag in FLAGS
        if (flags == flag).any()
    ]
    sentences = [
        f"{(flags != '').sum():,} of {len(flags):,} samples are flagged: {'; '.join(found)}."
        if found
        else f"None of the {len(flags):,} samples is flagged."
    ]
    if len(layers) == 2 and matches is None:
        sentences.append(
            f"RNA and protein were not matched: that takes {LEAST_SAMPLES} samples with both, and "
            f"{LEAST_GENES} genes that both name alike."
        )
    elif matches is not None and not matches.distinct:
        sentences.append(
            "Swaps could not be looked for, since RNA and protein agree too weakly to identify a "
            "sample." + " Check that the tables name their samples alike." * (not matches.related)
        )
    if len(tables["fixes"]):
        sentences.append("To apply the proposed fixes, give them to any analysis as --fixes.")
    if undecided:
        sentences.append(
            f"They drop {len(undecided):,} swapped samples, since nothing shows which layer is "
            "misnamed. To rename those instead, repeat this with --trust rna or --trust protein."
        )
    if len(strongest := _strongest(tables)):
        row = strongest.iloc[0]
        sentences.append(
            f"Of the labels, {strongest.index[0]!r} shapes the data most: it explains "
            f"{row['explained']:.0%} of {row['measure'].upper()} in the "
            f"{LAYER_NAMES[row['layer']]}."
        )
    return " ".join(sentences)


def _strongest(tables: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    """The significant associations with components, by the share of all variance they explain."""
    if "associations" not in tables:
        return pd.DataFrame(columns=["layer"])
    table = tables["associations"].dropna()
    table = table[table["q"] < SIGNIFICANT]
    return table.iloc[(-table["explained"] * table["share_of_variance"]).argsort(kind="stable")]


def methods(matches: SampleMatches | None, false_alarm: float, has_labels: bool) -> str:
    """For a paper's methods section."""
    sentences = ["Each sample was centred on its median, and each feature was robustly scaled."]
    if matches is not None:
        sentences.append(
            "After Yoo et al. (2021), RNA profiles were correlated with protein profiles over "
            f"about {matches.n_genes:,} genes, those best coupled in the other samples, with each "
            "layer's leading principal components damped. A sample was called mismatched if it "
            "matched itself much worse than samples usually do, or another sample much better, and "
            "swapped if such samples matched each other."
        )
    sentences.append(
        "Duplicates were pairs of samples less than half as far from each other as from their next "
        "neighbours. Outliers differed from the median sample at least twofold in loading, spread "
        "or likeness to other samples, or by 25 points in the "
        "percentage of missing values. The tests of matches and outliers each had a nominal "
        f"false-alarm rate of {false_alarm:g} per sample."
    )
    if has_labels:
        sentences.append(
            "Labels were related to principal components, loading and missingness by linear models."
        )
    return " ".join(sentences)


def plots(
    tables: Mapping[str, pd.DataFrame],
    layers: Sequence[Layer],
    matches: SampleMatches | None,
    columns: Sequence[pd.Series],
) -> list[Plot]:
    """The matches, then each layer's quality and components, then the labels' effects."""
    samples, found = tables["samples"], list[Plot]()
    flags = samples["flag"].replace("", "sound")
    if matches is not None:
        paired = samples.dropna(subset="own_r")
        found.append(
            Scatter(
                "Does each sample's RNA match its protein?",
                "A point per sample. Sound samples lie below the line. A swapped sample lies at "
                "the top left, and one that matches nothing at the bottom left.",
                "r with its own protein",
                "Highest r with another sample's protein",
                paired["own_r"].to_numpy(),
                paired["other_r"].to_numpy(),
                diagonal=True,
                **_points(flags[paired.index], flags),
                name="matches",
            )
        )
    colourable = {
        column.name: column
        for column in columns
        if column.dtype.kind != "f" and column.nunique() <= MOST_COLOURS
    }
    strongest = _strongest(tables)
    for layer in layers:
        candidates = strongest.index[strongest["layer"] == layer.name]
        label = next((colourable[name] for name in candidates if name in colourable), None)
        found += _layer_plots(layer, flags, label)
    if "associations" in tables:
        found.append(_label_plot(tables["associations"]))
    return found


def _layer_plots(layer: Layer, flags: pd.Series, label: pd.Series | None) -> list[Plot]:
    measures, name = layer.measures, LAYER_NAMES[layer.name]
    found: list[Plot] = [
        Scatter(
            f"Missing values and loading in the {name}",
            "A point per sample. A failed run lacks many values, or lies far above or below the "
            "rest.",
            "Missing values (%)",
            "Loading (log2, against the median sample)",
            100 * measures["missing"].to_numpy(),
            measures["loading"].to_numpy(),
            **_points(flags[measures.index], flags),
            name=f"{layer.name}_quality",
        )
    ]
    if len(layer.shares) > 1:
        colours = flags if label is None else label.fillna("unknown")
        basis = "their flags" if label is None else f"{label.name}, which explains the most"
        found.append(
            Scatter(
                f"Principal components of the {name}",
                f"Samples are coloured by {basis}. They should gather by biology, not by batch.",
                f"PC1 ({layer.shares[0]:.0%} of the variance)",
                f"PC2 ({layer.shares[1]:.0%})",
                measures["pc1"].to_numpy(),
                measures["pc2"].to_numpy(),
                **_points(colours[measures.index], flags),
                name=f"{layer.name}_components",
            )
        )
    return found


def _points(groups: pd.Series, flags: pd.Series) -> dict[str, Any]:
    """Samples coloured by `groups`, of which the flagged ones are named."""
    named = np.flatnonzero(flags[groups.index] != "sound").tolist()
    return {"groups": list(groups), "muted": "sound", "names": groups.index, "named": named}


def _label_plot(associations: pd.DataFrame) -> Plot:
    measures = associations["measure"].str.replace("pc", "PC")
    table = associations.assign(measure=associations["layer"].map(LAYER_NAMES) + " " + measures)
    wide = table.pivot(columns="measure", values="explained")[table["measure"].unique()].fillna(0)
    strongest = wide.max(axis=1).sort_values(ascending=False, kind="stable").index[:MOST_LABELS]
    return Heatmap(
        "What the labels explain",
        "If a batch or plex explains much of a leading component, adjust for it with a covariate.",
        "",
        "",
        100 * wide.loc[strongest],
        "Variance explained (%)",
        name="labels",
    )
