"""`gpuomics predict`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, Typer

from gpuomics.cli.options import Shared, add_analysis
from gpuomics.errors import InputError

if TYPE_CHECKING:
    from gpuomics.workflows.result import Result


def register(app: Typer) -> None:
    add_analysis(app, predict, writes=("predictions.tsv",), without=("seed",))


def predict(
    shared: Shared,
    model: Annotated[Path, Argument(help="A saved model, such as a run's model.npz.")],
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
            min=0, max=1, help="The share of the model's features that the file must have (0.7)."
        ),
    ] = None,
) -> "Result":
    """Apply a saved model to new samples."""
    from gpuomics.io.models import load
    from gpuomics.workflows import predict as workflow

    paths = {"rna": rna, "protein": protein, "data": data}
    fitted = load(model)
    given = {"rescale": rescale or None, "min_coverage": min_coverage}
    changes = {name: value for name, value in given.items() if value is not None}
    for name in changes.keys() - fitted.get_params().keys():
        raise InputError(f"--{name.replace('_', '-')} does not apply to a {type(fitted).__name__}.")
    changes |= {
        name: value for name, value in shared.compute.items() if name in fitted.get_params()
    }
    tables = {name: shared.read(path) for name, path in paths.items() if path}
    return workflow.predict(fitted.set_params(**changes), tables)
