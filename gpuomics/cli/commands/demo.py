"""`gpuomics simulate` and `gpuomics demo`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Context, Option, Typer

from gpuomics.cli.commands.config import run_steps
from gpuomics.cli.options import Shared, add_analysis

if TYPE_CHECKING:
    from gpuomics.workflows.result import Result


def register(app: Typer) -> None:
    add_analysis(app, simulate, writes=("rna.tsv", "protein.tsv"), computes=False)
    app.command()(demo)


def simulate(
    shared: Shared,
    samples: Annotated[int, Option(min=1, help="Samples.")] = 100,
    genes: Annotated[int, Option(min=1, help="Transcripts.")] = 1000,
    proteins: Annotated[
        int | None, Option(min=1, help="Proteins; by default 60% of the genes.")
    ] = None,
    subtypes: Annotated[int, Option(min=1, help="Subtypes.")] = 3,
    missing: Annotated[float, Option(help="The share of protein values that are missing.")] = 0.1,
) -> "Result":
    """Write a seeded cohort with planted coupling, modules and subtypes."""
    from gpuomics.workflows.simulate import simulate_cohort, simulation_result

    return simulation_result(
        simulate_cohort(
            samples, genes, proteins, n_subtypes=subtypes, missing=missing, random_state=shared.seed
        )
    )


def demo(
    context: Context,
    out: Annotated[Path, Option(metavar="DIR", help="The folder for the results.")] = Path(
        "gpuomics-demo"
    ),
    seed: Annotated[int, Option(min=0, help="The seed of every random draw.")] = 0,
) -> None:
    """Simulate a cohort, predict its proteome, and write a report."""
    cohort = out / "cohort"
    tables = {"rna": cohort / "rna.tsv", "protein": cohort / "protein.tsv"}
    steps = [
        {"command": "simulate", "out": cohort},
        {"command": "proteome", "out": out / "proteome", **tables},
    ]
    run_steps(context, {"seed": seed, "steps": steps}, "the demo")
