"""`gpuomics simulate` and `gpuomics demo`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Context, Option, Typer, echo

from gpuomics.cli.commands.config import run_steps
from gpuomics.cli.options import Shared, add_analysis
from gpuomics.errors import InputError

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
    detection_bias: Annotated[
        float,
        Option(min=0, help="How much modules decide which proteins are detected; 3 is strong."),
    ] = 0.0,
) -> "Result":
    """Write a seeded cohort with planted structure, and an example of every other input."""
    from gpuomics.workflows import simulate as workflow

    sizes = samples, genes, proteins, subtypes
    return workflow.simulate(*sizes, missing, detection_bias, shared.seed)


def demo(
    context: Context,
    out: Annotated[Path, Option(metavar="DIR", help="The folder for the results.")] = Path(
        "gpuomics-demo"
    ),
    seed: Annotated[int, Option(min=0, help="The seed of every random draw.")] = 0,
) -> None:
    """Simulate a cohort, and run the five papers' workflows on it."""
    from gpuomics.report.page import render_index

    rna, protein, labels = (out / f"cohort/{name}.tsv" for name in ("rna", "protein", "labels"))
    coexpression = out / "coexpress/coexpression.parquet"
    own_options: dict[str, dict[str, Any]] = {
        "proteome": {"protein": protein, "rna": rna, "importance": True, "compare": "paper"},
        "coexpress": {"rna": rna},
        "prioritize": {"coexpression": coexpression, "protein": protein, "embedding": "pca"},
        "ifs": {"data": protein, "top": 20},
        "correlate": {"protein": protein, "rna": rna},
        "biomarker": {"protein": protein, "rna": rna, "folds": 5},
        "subtype": {"data": protein, "method": "ktsp", "splits": 20},
    }
    cohort = {"samples": 80, "genes": 500, "subtypes": 2, "detection_bias": 3}
    steps = [{"command": "simulate", "out": out / "cohort", **cohort}]
    for name, options in own_options.items():
        labelled = (
            {} if name in ("proteome", "coexpress") else {"labels": labels, "label": "subtype"}
        )
        steps.append({"command": name, "out": out / name, **options, **labelled})
    index = out / "index.html"
    if index.exists() and not (out / "cohort/run.json").exists():
        raise InputError(f"{index} would be replaced. Choose another folder.")
    run_steps(context, {"seed": seed, "steps": steps}, "the demo")
    records = {name: json.loads((out / name / "run.json").read_bytes()) for name in own_options}
    index.write_text(render_index("The gpuomics demo", records), "utf-8")
    echo(f"\nAll reports: {index}")
