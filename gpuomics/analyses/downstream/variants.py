"""The variants of MAF and VCF files, in one layout."""

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from gpuomics.analyses.downstream import callers, effects
from gpuomics.errors import InputError
from gpuomics.io.sequences.variants import (
    VcfRecord,
    chromosome_name,
    is_vcf,
    trimmed,
    variant_name,
    vcf_header,
    vcf_records,
)
from gpuomics.io.text.cells import MISSING
from gpuomics.io.text.numbers import numbers_in
from gpuomics.io.text.table import read_table
from gpuomics.tables.names import examples

EXAC_ALLELES = 121_412

_SAMPLE = "Tumor_Sample_Barcode"
_SITE = ["Chromosome", "Start_Position", "Reference_Allele", "Tumor_Seq_Allele2"]
# For each of our columns, its names in a MAF or among a VCF's annotations, best first.
_SOURCES = {
    "gene": ("Hugo_Symbol", "SYMBOL", "GENE"),
    "effect": ("Variant_Classification", "Consequence", "Annotation"),
    "filter": ("FILTER",),
    "depth": ("t_depth",),
    "ref_depth": ("t_ref_count",),
    "alt_depth": ("t_alt_count",),
    "exac_count": ("ExAC_AC", "ExAC_AC_AN", "ExAC_AC_Adj", "ExAC_AC_AN_Adj"),
    "exac_share": ("ExAC_AF", "ExAC_AF_Adj", "ExAC_ALL"),
}
_NUMBERS = ["depth", "ref_depth", "alt_depth", "exac_count", "exac_share"]
_IDENTIFIERS = ("dbSNP_RS", "Existing_variation", "COSMIC", "COSMIC_ID", "ID")
_DESCRIBING = {*_IDENTIFIERS}.union(*_SOURCES.values())
_MAF_ONLY = ("Tumor_Seq_Allele1", "Mutation_Status", "Validation_Status", "n_depth", "n_ref_count")
# What each reader works out for itself, with the types. `truncated` lists genes.
_VERDICTS = {"status": str, "genotype": str, "paired": bool, "coding": bool, "truncated": str}
_KIND_OF_VARIANT = re.compile(r"[._-](sn[vp]|indel)s?(?![a-z0-9])", re.IGNORECASE)


class Variants(NamedTuple):
    """A row per variant and sample. What a file does not say is empty text or NaN."""

    table: pd.DataFrame
    samples: list[str]  # with those that have no variant
    borrowed_name: str | None  # from the file's name, if its tumour has none


def read_variants(path: Path, samples: Sequence[str] = ()) -> Variants:
    """A MAF or VCF. Without `samples`, all its tumours."""
    raw, names, borrowed = _read_vcf(path, samples) if is_vcf(path) else _read_maf(path, samples)
    table = raw[[*_VERDICTS]].astype(_VERDICTS)
    table["sample"] = raw[_SAMPLE]
    text = raw.drop(columns=[*_VERDICTS])
    text = text.mask(text.isna() | text.isin(MISSING), "").astype(str)
    for column, sources in _SOURCES.items():
        table[column] = next((text[name] for name in sources if name in text), "")
    # A count may be written "2/121412", and VEP joins those of overlapping variants.
    for column in ("exac_count", "exac_share"):
        table[column] = table[column].str.replace(r"[/&,].*", "", regex=True)
    table[_NUMBERS] = numbers_in(table[_NUMBERS], path)
    table["depth"] = table["depth"].fillna(table.pop("ref_depth") + table["alt_depth"])
    from_share = (table.pop("exac_share") * EXAC_ALLELES).round()
    table["exac_count"] = table["exac_count"].fillna(from_share)
    table["identifiers"] = ""
    for name in text.columns.intersection(_IDENTIFIERS):
        table["identifiers"] += "," + text[name]

    position = numbers_in(text[["Start_Position"]], path, whole=True)["Start_Position"]
    if position.isna().any() or (table["sample"] == "").any():
        raise InputError(f"In {path}, a variant lacks its position or its sample.")
    table["position"] = position.astype(int)
    table["chromosome"] = text["Chromosome"].map(chromosome_name)
    parts = table["chromosome"], table["position"], text[_SITE[2]], text[_SITE[3]]
    sites = zip(*(part.tolist() for part in parts), strict=True)
    table["variant"] = pd.Series([variant_name(*site) for site in sites], table.index, dtype=str)
    return Variants(table, names, borrowed)


def listed_variants(path: Path, read_names: Callable[[Path], Collection[str]]) -> Iterator[str]:
    """The identifiers and `variant_name`s of a VCF, or of a list with one on each line."""
    if is_vcf(path):
        for record in vcf_records(path):
            for allele in record.alleles:
                yield variant_name(record.chromosome, record.position, record.reference, allele)
        return
    for name in read_names(path):
        found = re.fullmatch(r"([^:]+):(\d+):([^:>]+)[:>]([^:>]+)", name)
        yield variant_name(found[1], int(found[2]), found[3], found[4]) if found else name


def _read_maf(path: Path, wanted: Sequence[str]) -> tuple[pd.DataFrame, list[str], None]:
    raw = _used_columns(read_table(path))
    if lacking := [name for name in [_SAMPLE, *_SITE] if name not in raw]:
        raise InputError(f"{path} is neither a VCF nor a MAF: it lacks {examples(lacking, 5)}.")
    if not {"X", "26"} & {*map(chromosome_name, raw["Chromosome"].unique())}:
        # Some centres number the human sex chromosomes.
        raw = raw.assign(Chromosome=raw["Chromosome"].replace({"23": "X", "24": "Y"}))
    raw = (raw[raw[_SAMPLE].isin(wanted)] if wanted else raw).copy()

    def column(*names: str) -> pd.Series:
        return next((raw[name] for name in names if name in raw), pd.Series("", raw.index))

    if "Tumor_Seq_Allele1" in raw:  # older files may have the variant in either allele
        unchanged = raw[_SITE[3]].isin(MISSING) | (raw[_SITE[3]] == raw[_SITE[2]])
        raw[_SITE[3]] = raw[_SITE[3]].mask(unchanged, raw["Tumor_Seq_Allele1"])
    invalid = column("Validation_Status").str.lower() == "invalid"
    status = column("Mutation_Status").map(callers.status_of)
    raw["status"], raw["genotype"] = status.mask(invalid, callers.NOT_SOMATIC), ""
    raw["paired"] = pd.to_numeric(column("n_depth", "n_ref_count"), errors="coerce") > 0
    # The class Splice_Region hides whether a variant is synonymous too. VEP's terms tell.
    severity = (column(*_SOURCES["effect"]) + "&" + column("Consequence")).map(effects.severity)
    raw["coding"] = severity.isin([effects.CODING, effects.TRUNCATING])
    raw["truncated"] = column(*_SOURCES["gene"]).where(severity == effects.TRUNCATING, "")
    return raw, raw[_SAMPLE].unique().tolist(), None


def _used_columns(table: pd.DataFrame) -> pd.DataFrame:
    """Keep the columns that are used, under the headings of the MAF specification.

    Programs write those headings in other cases and with other punctuation.
    """

    def key(heading: str) -> str:
        return re.sub(r"[\W_]", "", heading.lower())

    used = {_SAMPLE, *_SITE, *_DESCRIBING, *_MAF_ONLY}
    # VEP's Gene is an Ensembl identifier, and must not be taken for GENE.
    absent = {key(name): name for name in used - {"GENE"} if name not in table}
    table = table.rename(columns=lambda heading: absent.get(key(heading), heading))
    return table.loc[:, table.columns.isin(used) & ~table.columns.duplicated()]


def _read_vcf(path: Path, wanted: Sequence[str]) -> tuple[pd.DataFrame, list[str], str | None]:
    header, samples = vcf_header(path)
    normals = callers.normal_samples(header, samples).difference(wanted)
    tumours: dict[str, int | None] = {n: at for at, n in enumerate(samples) if n not in normals}
    # A column that is only called TUMOR, or none at all, takes the file's name. Strelka and
    # VarScan write a tumour's substitutions and indels to two files, which get the same name.
    stem = _KIND_OF_VARIANT.sub("", re.sub(r"(\.vcf)?(\.b?gz)?$", "", path.name))
    unnamed = {"TUMOR", "TUMOUR"}
    if samples == ["Sample1"] and "##source=VarScan" in header:
        unnamed.add("SAMPLE1")
    tumours = {stem if name.upper() in unnamed else name: at for name, at in tumours.items()}
    tumours = tumours if samples else {stem: None}
    chosen = {name: at for name, at in tumours.items() if name in wanted or not wanted}
    normal_columns = [samples.index(name) for name in normals]
    layouts = effects.annotation_layouts(header)
    rows = [
        row
        for record in (vcf_records(path) if chosen else ())
        for row in _calls(record, layouts, chosen, normal_columns, alone=len(tumours) == 1)
    ]
    columns = None if rows else [_SAMPLE, *_SITE, *_VERDICTS]
    table = pd.DataFrame(rows, columns=columns, dtype=object)
    if rows and len(tumours) > 1 and not (normals or wanted):
        _refuse_unmarked_normal(path, samples, table)
    return table, [*chosen], stem if stem in chosen and stem not in samples else None


def _calls(
    record: VcfRecord,
    layouts: dict[str, list[str]],
    tumours: dict[str, int | None],
    normals: list[int],
    alone: bool,
) -> Iterator[dict[str, Any]]:
    """A row for each allele and each tumour that has it.

    If a file has one tumour `alone`, every record is about it, so those in which it has no
    alternative allele get rows too, and are reported as not counted.
    """
    info = record.info()
    calls = {name: info if at is None else record.call(at) for name, at in tumours.items()}
    for number, entries in enumerate(effects.allele_entries(record, layouts), 1):
        if not re.fullmatch("[ACGTN]+", record.alleles[number - 1]):
            continue  # neither a substitution nor a small indel
        described = _described(record, info, number, entries)
        inherited = len(normals) == 1 and callers.genotype_has(record.call(normals[0]), number)
        for name, call in calls.items():
            depth, reads = callers.read_counts(record, call, number)
            if "GT" in call:
                carried = callers.genotype_has(call, number)
            else:  # as from Strelka
                carried = alone or (bool(call) and reads != "0")
            uncalled = not carried and not call.get("GT", "").strip("0./|")
            if not (carried or (alone and uncalled)):
                continue
            status = callers.call_status(info, call)
            passed = record.filter.upper() in ("PASS", ".")
            yield described | {
                _SAMPLE: name,
                "FILTER": call.get("FT", record.filter) if passed else record.filter,
                "t_depth": depth,
                "t_alt_count": reads,
                "genotype": "" if carried else "0/0" if "0" in call["GT"] else "./.",
                "status": status or (callers.GERMLINE if inherited else ""),
                "paired": bool(normals or status or "SOMATIC" in info),
            }


def _described(
    record: VcfRecord, info: dict[str, str], number: int, entries: list[effects.Entry]
) -> dict[str, Any]:
    """What holds for an allele in every sample, under a MAF's headings."""
    position, *change = trimmed(record.position, record.reference, record.alleles[number - 1])
    row: dict[str, Any] = dict(zip(_SITE, [record.chromosome, str(position), *change], strict=True))
    row["ID"] = record.identifiers
    for name in _DESCRIBING.intersection(info):
        values = info[name].split(",")
        row[name] = values[number - 1] if len(values) == len(record.alleles) else info[name]
    if entries:
        row |= {name: value for name, value in entries[0].items() if value and name in _DESCRIBING}
    severities = [
        (
            effects.severity(next((entry[n] for n in _SOURCES["effect"] if n in entry), "")),
            next((entry[n] for n in _SOURCES["gene"] if n in entry), ""),
        )
        for entry in entries or [row]
    ]
    row["coding"] = severities[0][0] != effects.NON_CODING
    row["truncated"] = ",".join(gene for level, gene in severities if level == effects.TRUNCATING)
    return row


def _refuse_unmarked_normal(path: Path, samples: list[str], table: pd.DataFrame) -> None:
    """A normal that is taken for a tumour would get a burden, and shift the cohort's median."""
    carriers = set(table[_SAMPLE])
    first = next(vcf_records(path))
    # In a merged file, a tumour without variants has no reads either.
    only_reference = any(
        name not in carriers and first.call(at).get("GT", "").startswith("0")
        for at, name in enumerate(samples)
        if name.upper() not in ("TUMOR", "TUMOUR")
    )
    if only_reference or (len(samples) == 2 and table["paired"].any()):
        raise InputError(
            f"One of the samples of {path} ({examples(samples)}) may be a normal, but the file "
            "does not say which. Name each tumour with --sample."
        )
