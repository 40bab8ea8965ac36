"""Somatic variants from MAF and VCF files, in one layout."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gpuomics.errors import InputError
from gpuomics.io.annotations.lists import read_names
from gpuomics.io.text.cells import MISSING
from gpuomics.io.text.headings import respelled
from gpuomics.io.text.numbers import numbers_in
from gpuomics.io.text.table import open_text, read_table
from gpuomics.tables.names import examples

EXAC_ALLELES = 121_412

# For each column, its names in MAF files and then in VEP's and SnpEff's annotations, best first.
_SOURCES = {
    "gene": ("Hugo_Symbol", "SYMBOL", "Gene_Name", "GENE"),
    "effect": ("Variant_Classification", "Consequence", "Annotation"),
    "filter": ("FILTER",),
    "status": ("Mutation_Status", "STATUS"),
    "depth": ("t_depth",),
    "ref_depth": ("t_ref_count",),
    "alt_depth": ("t_alt_count",),
    "exac_count": ("ExAC_AC", "ExAC_AC_AN", "ExAC_AC_Adj", "ExAC_AC_AN_Adj"),
    "exac_share": ("ExAC_AF", "ExAC_AF_Adj", "ExAC_ALL"),
}
_IDENTIFIERS = ("dbSNP_RS", "Existing_variation", "COSMIC", "COSMIC_ID", "ID")
_NUMBERS = ["depth", "ref_depth", "alt_depth", "exac_count", "exac_share"]
_SITE = ["Chromosome", "Start_Position", "Reference_Allele", "Tumor_Seq_Allele2"]
_SAMPLE = "Tumor_Sample_Barcode"
_HEADINGS = (_SAMPLE, *_SITE, "Tumor_Seq_Allele1", *(names[0] for names in _SOURCES.values()))
_DESCRIBING = {*_IDENTIFIERS}.union(*_SOURCES.values())
_USED = {_SAMPLE, *_SITE, *_DESCRIBING}
_IMPACTS = ("HIGH", "MODERATE", "LOW", "MODIFIER")


class Variants(NamedTuple):
    """A row per variant and sample. What a file does not say is empty text or NaN."""

    table: pd.DataFrame
    samples: list[str]  # with those that have no variant
    borrowed_name: str | None  # the file's own, if its tumour has none


def read_variants(path: Path, samples: Sequence[str] = ()) -> Variants:
    """A MAF or VCF. Without `samples`, a VCF's matched normal is left out."""
    if _is_vcf(path):
        raw, names, borrowed = _vcf_as_maf(path, samples)
    else:
        borrowed = None
        raw = respelled(read_table(path), _HEADINGS)
        if lacking := [name for name in [_SAMPLE, *_SITE] if name not in raw]:
            raise InputError(f"{path} is neither a VCF nor a MAF: it lacks {examples(lacking, 5)}.")
        raw = raw[raw[_SAMPLE].isin(samples)] if samples else raw
        names = raw[_SAMPLE].unique().tolist()
        if "Tumor_Seq_Allele1" in raw:  # older files may have the variant in either allele
            unchanged = raw[_SITE[3]].isin(MISSING) | (raw[_SITE[3]] == raw[_SITE[2]])
            raw[_SITE[3]] = raw[_SITE[3]].mask(unchanged, raw["Tumor_Seq_Allele1"])
    raw = raw.loc[:, raw.columns.isin(_USED) & ~raw.columns.duplicated()].fillna("").astype(str)
    table = pd.DataFrame({"sample": raw[_SAMPLE], "position": raw["Start_Position"]})
    raw = raw.mask(raw.isin(MISSING), "")
    table["chromosome"] = raw["Chromosome"].str.removeprefix("chr")
    for column, sources in _SOURCES.items():
        table[column] = next((raw[name] for name in sources if name in raw), "")
    table["exac_count"] = table["exac_count"].str.replace(r"/.*", "", regex=True)
    for column in ("exac_count", "exac_share"):  # VEP joins those of overlapping variants
        table[column] = table[column].str.replace(r"[&,].*", "", regex=True)
    table[_NUMBERS] = numbers_in(table[_NUMBERS], path)
    table[["position"]] = numbers_in(table[["position"]], path, whole=True)
    if table["position"].isna().any() or (table["sample"] == "").any():
        raise InputError(f"In {path}, a variant lacks its position or its sample.")
    table["position"] = table["position"].astype(int)
    table["depth"] = table["depth"].fillna(table.pop("ref_depth") + table["alt_depth"])
    from_share = (table.pop("exac_share") * EXAC_ALLELES).round()
    table["exac_count"] = table["exac_count"].fillna(from_share)
    table["identifiers"] = ""
    for name in (name for name in _IDENTIFIERS if name in raw):
        table["identifiers"] += "," + raw[name]
    parts = table["chromosome"], table["position"], raw[_SITE[2]], raw[_SITE[3]]
    sites = zip(*(part.tolist() for part in parts), strict=True)
    table["variant"] = pd.Series([variant_name(*site) for site in sites], table.index, dtype=str)
    return Variants(table, names, borrowed)


def read_variant_list(path: Path) -> set[str]:
    """Identifiers and `variant_name`s, from a VCF or from one a line."""
    names = set()
    if _is_vcf(path):
        for cells in _vcf_rows(path):
            if not cells[0].startswith("#"):
                site = cells[0], int(cells[1]), cells[3]
                names |= {variant_name(*site, allele) for allele in cells[4].split(",")}
        return names
    for name in read_names(path):
        found = re.fullmatch(r"([^:]+):(\d+):([^:>]+)[:>]([^:>]+)", name)
        names.add(variant_name(found[1], int(found[2]), found[3], found[4]) if found else name)
    return names


def read_regions(path: Path) -> pd.DataFrame:
    """A BED file's chromosome, start and end: from 0, without the end, and overlaps merged."""
    regions: list[list[Any]] = []
    with open_text(path) as text:
        rows = [line.split() for line in text if not re.match(r"#|track|browser|\s*$", line)]
    for row in rows or [[]]:
        if len(row) < 3 or not (row[1] + row[2]).isdecimal() or int(row[1]) > int(row[2]):
            raise InputError(f"{path} is no BED file: {' '.join(row)[:60]!r} is not a region.")
    for name, start, end in sorted((r[0].removeprefix("chr"), int(r[1]), int(r[2])) for r in rows):
        if regions and regions[-1][0] == name and start <= regions[-1][2]:
            regions[-1][2] = max(end, regions[-1][2])
        else:
            regions.append([name, start, end])
    return pd.DataFrame(regions, columns=["chromosome", "start", "end"])


def variant_name(chromosome: str, position: int, reference: str, allele: str) -> str:
    """Such as "17:7675088:C:T", alike for a MAF's spelling of an indel and a VCF's."""
    position, reference, allele = _trimmed(position, reference, allele)
    return f"{chromosome.removeprefix('chr')}:{position}:{reference}:{allele}"


def _trimmed(position: int, reference: str, allele: str) -> tuple[int, str, str]:
    """As in a MAF: no shared bases, and an insertion at the base before it."""
    reference, allele, shared = reference.upper(), allele.upper(), 0
    while reference[:1] == allele[:1] != "":
        reference, allele, shared = reference[1:], allele[1:], shared + 1
    return position + shared - (shared > 0 and not reference), reference or "-", allele or "-"


def _is_vcf(path: Path) -> bool:
    with open_text(path) as text:
        return text.readline().startswith(("##fileformat=VCF", "#CHROM"))


def _vcf_rows(path: Path) -> Iterator[list[str]]:
    width = 8
    with open_text(path) as text:
        for number, line in enumerate(text, 1):
            cells = line.rstrip("\r\n").split("\t")
            width = len(cells) if cells[0] == "#CHROM" else width
            if line.strip() and line[0] != "#" and (len(cells) < width or not cells[1].isdecimal()):
                raise InputError(
                    f"Line {number} of {path} is no VCF record of {width} columns. If the file is "
                    "truncated, copy it again."
                )
            if line.strip():
                yield cells


def _vcf_as_maf(path: Path, wanted: Sequence[str]) -> tuple[pd.DataFrame, list[str], str | None]:
    layouts: dict[str, list[str]] = {}
    rows: list[dict[str, str]] = []
    normals, columns = set[str](), None
    stem, borrowed = re.sub(r"(\.vcf)?(\.b?gz)?$", "", path.name), None
    for cells in _vcf_rows(path):
        if found := re.match(
            r"##INFO=<ID=(CSQ|ANN),.*(?:Format|annotations): '?([^'\"]+)", cells[0]
        ):
            layouts[found[1]] = [name.strip() for name in found[2].split("|")]
        elif found := re.match(r"##normal_sample=(.+)", cells[0]):
            normals.add(found[1])
        elif cells[0] == "#CHROM":
            columns = _tumour_columns(stem, cells, wanted, normals)
            borrowed = stem if stem in columns and stem not in cells[9:] else None
        elif not cells[0].startswith("#"):
            if columns is None:
                raise InputError(f"{path} has no #CHROM line above its records.")
            rows += _records(cells, columns, layouts)
    table = pd.DataFrame(rows, columns=None if rows else [_SAMPLE, *_SITE])
    return table, [*(columns or ())], borrowed


def _tumour_columns(
    stem: str, header: list[str], wanted: Sequence[str], normals: set[str]
) -> dict[str, int | None]:
    """A column that is only called TUMOR, or none at all, takes the file's name."""
    names = [stem if name.upper() in ("TUMOR", "TUMOUR") else name for name in header[9:]]
    named = {name: at for at, name in enumerate(names, 9)}
    normals = normals | {name for name in header[9:] if name.upper() == "NORMAL"}
    columns: dict[str, int | None] = {**named} or {stem: None}
    return {n: at for n, at in columns.items() if (n in wanted if wanted else n not in normals)}


def _records(
    cells: list[str], columns: dict[str, int | None], layouts: dict[str, list[str]]
) -> Iterator[dict[str, str]]:
    info = dict(part.partition("=")[::2] for part in cells[7].split(";"))
    alleles = cells[4].split(",")
    for number, allele in enumerate(alleles, 1):
        if not re.fullmatch("[ACGTNacgtn]+", allele):  # no substitution or small indel
            continue
        position, *change = _trimmed(int(cells[1]), cells[3], allele)
        record = dict(zip(_SITE, [cells[0], str(position), *change], strict=True))
        record |= {"ID": cells[2], "FILTER": cells[6]}
        for name in _DESCRIBING.intersection(info):
            values = info[name].split(",")
            record[name] = values[number - 1] if len(values) == len(alleles) else info[name]
        record |= _worst_annotation(info, layouts, alleles, number)
        for sample, at in columns.items():
            call = (
                info
                if at is None
                else dict(zip(cells[8].split(":"), cells[at].split(":"), strict=False))
            )
            if depths := _depths(call, number, len(alleles), alone=len(columns) == 1):
                yield record | depths | {_SAMPLE: sample}


def _worst_annotation(
    info: dict[str, str], layouts: dict[str, list[str]], alleles: list[str], number: int
) -> dict[str, str]:
    """Of an allele's transcripts, the one with the highest impact."""
    allele = alleles[number - 1]
    # VEP drops the base that an indel's alleles share, and SnpEff keeps it.
    for key, spelling in (("CSQ", allele), ("CSQ", allele[1:] or "-"), ("ANN", allele)):
        if key not in layouts or key not in info:
            continue
        entries = [
            dict(zip(layouts[key], e.split("|"), strict=False)) for e in info[key].split(",")
        ]
        if len(alleles) > 1:
            entries = [
                entry
                for entry in entries
                if entry.get("ALLELE_NUM", entry.get("Allele")) in (str(number), spelling)
            ]
        if entries:
            impacts = [e.get("IMPACT", e.get("Annotation_Impact")) for e in entries]
            ranks = [_IMPACTS.index(i) if i in _IMPACTS else len(_IMPACTS) for i in impacts]
            worst = entries[int(np.argmin(ranks))]
            if not any(impacts):
                worst["Consequence"] = "&".join(e.get("Consequence", "") for e in entries)
            return {name: value for name, value in worst.items() if value}
    return {}


def _depths(call: dict[str, str], number: int, alleles: int, alone: bool) -> dict[str, str]:
    """Empty if the sample does not carry the allele. Somatic callers may genotype it 0/0."""
    counts, genotype = call.get("AD", "").split(","), re.split("[/|]", call.get("GT", str(number)))
    if str(number) not in genotype and not (alone and set(genotype) <= {"0", "."}):
        return {}
    with_reference = len(counts) == alleles + 1
    own = counts[number - 1 + with_reference] if with_reference or len(counts) == alleles else ""
    summed = with_reference and all(count.isdecimal() for count in counts)
    depth = call.get("DP", ".")
    depth = str(sum(map(int, counts))) if depth == "." and summed else depth
    return {"t_depth": depth, "t_alt_count": own or call.get("VD", "")}
