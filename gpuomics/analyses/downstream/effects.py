"""What a variant does to proteins, from a MAF's classes or the annotations of VEP and SnpEff."""

import re
from functools import lru_cache

from gpuomics.io.sequences.variants import VcfRecord, trimmed

NON_CODING, CODING, TRUNCATING = range(3)

# How the terms of MAF, the Sequence Ontology and ANNOVAR begin, in lower-case letters alone.
_TRUNCATING = re.compile(
    "nonsense|stopgain|frameshift|exonloss|splicesite|splic(e|ing)$"
    "|splice(acceptor|donor)(variant)?$"
)
_CODING = re.compile(
    "missense|silent|(non)?synonymous|(conservative|disruptive)?inframe|nonframeshift|nonstop"
    "|(start|stop)(codon|lost|loss|retained)|translationstartsite|initiatorcodon"
    "|proteinaltering|codingsequence|incompleteterminalcodon|rareaminoacid"
)
_LAYOUT = re.compile(r"^##INFO=<ID=(CSQ|ANN),.*(?:Format|annotations): '?([^'\"\n]+)", re.MULTILINE)
_SNPEFF_AS_VEP = {"Annotation": "Consequence", "Gene_Name": "SYMBOL"}

Entry = dict[str, str]
"""One allele's effect on one transcript, under VEP's field names."""


@lru_cache(maxsize=4096)
def severity(effect: str) -> int:
    """`NON_CODING`, `CODING` or `TRUNCATING`, for the terms that describe one transcript."""
    terms = [re.sub("[^a-z0-9]", "", term) for term in re.split("[&,;+]", effect.lower())]
    if "noncodingtranscriptvariant" in terms:  # such as a splice site of a lncRNA
        return NON_CODING
    if any(map(_TRUNCATING.match, terms)):
        return TRUNCATING
    return CODING if any(map(_CODING.match, terms)) else NON_CODING


def annotation_layouts(header: str) -> dict[str, list[str]]:
    """The fields of each annotation that a VCF's header declares."""
    return {key: [*map(str.strip, fields.split("|"))] for key, fields in _LAYOUT.findall(header)}


def allele_entries(record: VcfRecord, layouts: dict[str, list[str]]) -> list[list[Entry]]:
    """For each alternative allele, its entries: the most severe first."""
    info = record.info()
    found: list[list[Entry]] = [[] for _ in record.alleles]
    for key, layout in layouts.items():
        if key not in info:
            continue
        fields = [_SNPEFF_AS_VEP.get(name, name) for name in layout]
        entries = [dict(zip(fields, e.split("|"), strict=False)) for e in info[key].split(",")]
        named = {entry.get("Allele") for entry in entries}
        if len(record.alleles) == len(named) == 1:
            found[0] += entries
            continue
        field, names = _allele_names(record, layout, named)
        for own, name in zip(found, names, strict=True):
            own += [entry for entry in entries if entry.get(field, name) == name]
    return [sorted(own, key=lambda e: -severity(e.get("Consequence", ""))) for own in found]


def _allele_names(
    record: VcfRecord, layout: list[str], named: set[str | None]
) -> tuple[str, list[str]]:
    """The field by which entries name their allele, and what it holds for each allele."""
    reference, alleles = record.reference, record.alleles
    # A record that was split after annotation has one allele, and keeps the old numbers.
    if "ALLELE_NUM" in layout and len(alleles) > 1:
        return "ALLELE_NUM", [str(number + 1) for number in range(len(alleles))]
    if "Annotation" in layout:  # SnpEff copies the ALT column
        return "Allele", alleles
    # VEP drops a first base that all alleles of an indel share. With --minimal it trims each.
    bases = [allele for allele in alleles if allele.isalpha()]
    has_indel = any(len(allele) != len(reference) for allele in bases)
    spellings = [alleles, [trimmed(0, reference, allele)[2] for allele in alleles]]
    if has_indel and all(allele[0] == reference[0] for allele in bases):
        spellings.insert(0, [allele[1:] or "-" for allele in alleles])
    return "Allele", max(spellings, key=lambda names: len(named.intersection(names)))
