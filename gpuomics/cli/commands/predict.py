"""`gpuomics predict`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option, Typer

from gpuomics.cli.options import Shared, add_analysis
from gpuomics.errors import InputError

if TYPE_CHECKING:
    from gpuomics.workflows.result import Result


def register(app: Typer) -> None:
    add_analysis(app, predict, writes=("predictions.tsv",), without=("seed",))


def predict(
    shared: Shared,
    model: Annotated[Path, Argument(help="A run's model.npz, or a table of top-scoring pairs.")],
    rna: Annotated[
        Path | None, Option(help="Transcripts x samples, if the model needs them.")
    ] = None,
    protein: Annotated[
        Path | None, Option(help="Proteins x samples, if the model needs them.")
    ] = None,
    data: Annotated[
        Path | None, Option(help="Features x samples, for a model of one table.")
    ] = None,
    rescale: Annotated[
        bool,
        Option(
            "--rescale", help="Standardise each gene within this cohort, if it is on another scale."
        ),
    ] = False,
    min_coverage: Annotated[
        float | None,
        Option(
            min=0,
            max=1,
            help="The share of the model's features that the file must have (0.7), or of its "
            "pairs that a sample must (0.5).",
        ),
    ] = None,
    scaling: Annotated[
        Literal["cohort", "training"] | None,
        Option(help="Subtype SVMs: z-score on this cohort (the default), or as in training."),
    ] = None,
    mix: Annotated[
        str | None,
        Option(
            metavar="CLASS=SHARE,...",
            help="Subtype SVMs: this cohort's classes, to correct its z-scores; or estimate; or "
            "training, to skip the check.",
        ),
    ] = None,
    missing: Annotated[
        Literal["abstain", "baseline"] | None,
        Option(help="Pairs: missing values abstain, or count as an intensity of 1."),
    ] = None,
) -> "Result":
    """Apply a saved model to new samples."""
    from gpuomics.io import pairs
    from gpuomics.io.models import load
    from gpuomics.workflows import predict as workflow

    paths = {"rna": rna, "protein": protein, "data": data}
    known = shared.reader.context.model
    if getattr(known, "scale_free", False):  # so the training file's scale binds no new one
        known.reading_ = [entry | {"scale": None} for entry in getattr(known, "reading_", [])]
    tables = {name: shared.read(path) for name, path in paths.items() if path}
    if model.suffix != ".npz" and pairs.SUFFIXES.intersection(model.suffixes):
        features = (name for table in tables.values() for name in table.features)
        aliases = shared.reader.feature_aliases(features)
        fitted = pairs.read_pairs(model, aliases, shared.feature_names)
    else:
        fitted = load(model) if known is None else known
    given = {
        "rescale": rescale or None,
        "min_coverage": min_coverage,
        "scaling": scaling,
        "mix": mix,
        "missing": missing,
    }
    changes = {name: value for name, value in given.items() if value is not None}
    for name in changes.keys() - fitted.get_params().keys():
        raise InputError(f"--{name.replace('_', '-')} does not apply to a {type(fitted).__name__}.")
    changes |= {
        name: value for name, value in shared.compute.items() if name in fitted.get_params()
    }
    return workflow.predict(fitted.set_params(**changes), tables)
