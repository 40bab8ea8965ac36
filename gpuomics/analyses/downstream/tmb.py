"""Tumour mutational burden, after Chalmers et al. (2017)."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from gpuomics.errors import InputError
from gpuomics.io.sequences.variants import Variants
from gpuomics.results.plots import Bars, Histogram
from gpuomics.results.result import Dropped, Result
from gpuomics.tables.names import examples

# MAF classes and Sequence Ontology terms.
_TRUNCATING = (
    "nonsense|frame_shift|splice_site|stop_gained|frameshift|splice_acceptor|splice_donor_variant"
)
_CODING = (
    f"{_TRUNCATING}|missense|silent|synonymous|in_frame|inframe|nonstop|translation_start_site"
    "|stop_lost|start_lost|stop_retained|start_retained|protein_altering|coding_sequence_variant"
)
_SEPARATOR = re.compile(r"[,;&|\s]")
NOISY_BELOW = 0.5  # megabases
RECURRENT = 2  # samples in which a variant is germline, for it to be so in all


@dataclass(frozen=True)
class Filters:
    """Both depths must be exceeded. The lists add to what the files' columns say."""

    depth: int = 50
    alt_depth: int = 5
    suppressors: Collection[str] = ()
    cosmic: Collection[str] = ()
    dbsnp: Collection[str] = ()
    germline: Collection[str] = ()
    skipped: Collection[str] = ()
    assume_coding: bool = False


def tmb(
    files: Mapping[str, Variants],
    filters: Filters,
    megabases: float | None = None,
    regions: pd.DataFrame | None = None,
) -> Result:
    """Count each sample's coding variants per megabase. `regions` are the coding targets."""
    if megabases is None and regions is not None:
        megabases = float((regions["end"] - regions["start"]).sum()) / 1e6
    if megabases is None or not 0 < megabases < np.inf:
        raise InputError(
            "Give the size of the coding territory that was sequenced with --megabases, or its "
            "regions with --regions."
        )
    for source, file in files.items():
        _require_columns(file.table, source, filters, regions is not None)
    _refuse_namesakes(files)
    samples = pd.Index(sorted({name for file in files.values() for name in file.samples}))
    if samples.empty:
        raise InputError(f"No tumour sample was found in {examples(files)}. Check --sample.")
    variants = pd.concat([file.table for file in files.values()], ignore_index=True)
    rules = _exclusions(variants, filters, regions)
    unused = [name for name, excluded in rules.items() if excluded is None]
    applied = {name: excluded for name, excluded in rules.items() if excluded is not None}
    outcome = np.select(
        [*applied.values(), np.ones(len(variants), bool)], [*applied, "counted"], ""
    )
    counted = variants[outcome == "counted"]
    repeats = variants.index.isin(counted.index[counted.duplicated(["sample", "variant"])])
    variants["outcome"] = np.where(repeats, "duplicate", outcome)

    outcomes = ["counted", *applied, "duplicate"]
    counts = pd.crosstab(variants["sample"], variants["outcome"])
    counts = counts.reindex(index=samples.rename("sample"), columns=outcomes, fill_value=0)
    burden = counts["counted"] / megabases
    table = pd.concat([burden.rename("tmb"), counts.sum(axis=1).rename("variants"), counts], axis=1)
    dropped = Dropped()
    for name in outcomes[1:]:
        rows = variants[variants["outcome"] == name]
        dropped.add("variant", rows["sample"] + " " + rows["variant"], name.replace("_", " "))
    summary = {
        "n_samples": len(samples),
        "n_variants": len(variants),
        "n_counted": int(counts["counted"].sum()),
        "megabases": megabases,
        "median_tmb": float(burden.median()),
    }
    answer = (
        "The median burden of {n_samples:,} sample(s) is {median_tmb:,.2f} mutations per megabase. "
        "{n_counted:,} of {n_variants:,} variants count, in {megabases:.4g} Mb."
    ).format(**summary)
    if unused:
        answer += f" Not applied, for lack of data or by choice: {', '.join(unused)}."
    if megabases < NOISY_BELOW:
        answer += f" Estimates from under {NOISY_BELOW} Mb are noisy."
    shown = ["variant", "gene", "effect", "depth", "alt_depth", "outcome"]
    return Result(
        title="Tumour mutational burden",
        answer=answer,
        summary=summary | {"filters_applied": [*applied], "filters_not_applied": unused},
        tables={"tmb": table, "variants": variants.set_index("sample")[shown]},
        methods=_methods(filters, [*applied], megabases),
        dropped=dropped,
        plots=[
            Histogram(
                "Burden per sample",
                "Hypermutated tumours form a second peak. Samples without mutations are not shown.",
                "log10 mutations per megabase",
                "samples",
                {"burden": np.log10(burden[burden > 0].to_numpy())},
                name="burden",
            ),
            Bars(
                "What became of the variants",
                "Each goes under the first filter that removes it.",
                "variants",
                "",
                counts.sum().to_frame("variants"),
                name="filters",
            ),
        ],
        excerpts={"Highest burdens": table.nlargest(10, "tmb").iloc[:, :3]},
    )


def _refuse_namesakes(files: Mapping[str, Variants]) -> None:
    """As with P1/somatic.vcf and P2/somatic.vcf, whose burdens would be added up."""
    first: dict[str, str] = {}
    for source, (_, _, name) in files.items():
        if name is not None and first.setdefault(name, source) != source:
            raise InputError(
                f"{first[name]} and {source} do not name their tumours, which would both be "
                f"{name!r}. Rename the files, or put each tumour's name in the #CHROM line."
            )


def _require_columns(table: pd.DataFrame, source: str, filters: Filters, targeted: bool) -> None:
    if table.empty:
        return
    known = table[["depth", "alt_depth"]].notna().all(axis=1).groupby(table["sample"]).any()
    if "depth" not in filters.skipped and not known.all():
        raise InputError(
            f"{source} gives no read depths (t_depth and t_alt_count, or DP and AD) for "
            f"{examples(known.index[~known])}. Use --skip depth to count variants without that "
            "filter, or choose other tumours with --sample."
        )
    if (table["effect"] == "").all() and not (targeted or filters.assume_coding):
        raise InputError(
            f"{source} does not say which variants are coding. Annotate it with VEP or SnpEff, "
            "give the coding targets with --regions, or use --assume-coding."
        )
    if filters.suppressors and ((table["effect"] == "").all() or (table["gene"] == "").all()):
        raise InputError(f"--suppressors needs genes and effects, which {source} does not give.")


def _exclusions(
    variants: pd.DataFrame, filters: Filters, regions: pd.DataFrame | None
) -> dict[str, pd.Series | None]:
    """In order, whom each filter removes; None for one that is skipped or has nothing to go on."""
    effect, identifiers = variants["effect"], variants["identifiers"]
    verdict = variants["filter"].str.upper()

    def listed(names: Collection[str]) -> pd.Series:
        known = set(names)
        if not known:
            return pd.Series(False, variants.index)
        parts = map(_SEPARATOR.split, identifiers.tolist())
        by_identifier = np.array([not known.isdisjoint(part) for part in parts], bool)
        return variants["variant"].isin(known) | by_identifier

    called = variants["status"].str.lower() == "germline"
    carriers = variants["sample"].where(called).groupby(variants["variant"]).transform("nunique")
    assumed = (effect == "") & (filters.assume_coding or regions is not None)
    coding = effect.str.contains(_CODING, case=False) | assumed
    truncating = effect.str.contains(_TRUNCATING, case=False)
    identified = identifiers.str.contains(r"[^,.]").any()
    deep = (variants["depth"] > filters.depth) & (variants["alt_depth"] > filters.alt_depth)
    rules = {
        "filter": (~verdict.isin(["PASS", ""]), (verdict != "").any()),
        "depth": (~deep, True),
        "off_target": (_off_target(variants, regions), regions is not None),
        "non_coding": (~coding, (effect != "").any()),
        "cosmic": (
            listed(filters.cosmic) | identifiers.str.contains(r"COS[MV]\d"),
            identified or filters.cosmic,
        ),
        "suppressor": (
            truncating & variants["gene"].isin(filters.suppressors),
            filters.suppressors,
        ),
        "germline": (
            called | (carriers >= RECURRENT) | listed(filters.germline),
            (variants["status"] != "").any() or filters.germline,
        ),
        "dbsnp": (
            listed(filters.dbsnp) | identifiers.str.contains(r"\brs\d"),
            identified or filters.dbsnp,
        ),
        "exac": (variants["exac_count"] >= 2, variants["exac_count"].notna().any()),
    }
    return {
        name: excluded.astype(bool) if possible and name not in filters.skipped else None
        for name, (excluded, possible) in rules.items()
    }


def _off_target(variants: pd.DataFrame, regions: pd.DataFrame | None) -> pd.Series:
    outside = pd.Series(True, variants.index)
    for chromosome, own in regions.groupby("chromosome") if regions is not None else ():
        here = variants["chromosome"] == chromosome
        at = variants["position"][here].to_numpy() - 1
        before = np.searchsorted(own["start"], at, side="right") - 1
        outside[here] = (before < 0) | (at >= own["end"].to_numpy()[before])
    return outside


def _methods(filters: Filters, applied: list[str], megabases: float) -> str:
    words = {
        "filter": "failed the caller's filters",
        "depth": f"had a depth of at most {filters.depth}, or at most {filters.alt_depth} reads",
        "off_target": "lay outside the target regions",
        "non_coding": "were not coding",
        "cosmic": "were known to COSMIC",
        "suppressor": "truncated a tumour suppressor",
        "germline": f"were called germline, in that sample or in {RECURRENT} others",
        "dbsnp": "were in dbSNP",
        "exac": "had an ExAC count of 2 or more",
    }
    removed = f" Variants were removed if they {'; or '.join(words[name] for name in applied)}."
    return (
        "Coding substitutions and indels, synonymous and splice-site ones included, were counted "
        f"and divided by {megabases:.4g} Mb, after Chalmers et al. (2017).{removed * bool(applied)}"
    )
