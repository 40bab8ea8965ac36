"""Which columns of each program's table are names, samples and annotation."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from gpuomics.io.text.headings import heading_key, heads_features


@dataclass(frozen=True)
class Layout:
    """Headings are given as `heading_key` leaves them."""

    name: str
    marks: tuple[str, ...] = ()  # any of these headings identifies it
    names: tuple[str, ...] = ()  # by preference; a row that lacks one takes the next
    quantities: Mapping[str, str] = field(default_factory=dict)  # by preference: column patterns
    flags: tuple[tuple[str, str, str], ...] = ()  # rows to drop: heading, pattern, reason
    runs: tuple[str, ...] = ()  # a long table has a column of samples
    raw_scale: str | None = None


_CONTAMINANT, _DECOY = "a contaminant", "a decoy"
_FRAGPIPE_SAMPLE = r"(?!combined |summarized )(.+?)(?<! maxlfq)(?<! unique)(?<! total)(?<! razor)"

LAYOUTS = (
    Layout(
        "Spectronaut long report",
        marks=("rfilename", "rlabel"),
        names=("pggenes", "pgproteingroups", "pgproteinaccessions"),
        quantities={"quantity": r"pg\.quantity", "ibaq": r"pg\.ibaq", "ms1": r"pg\.ms1quantity"},
        flags=(("egisdecoy", "(?i:true)$", _DECOY),),
        runs=("rfilename", "rlabel"),
        raw_scale="intensities",
    ),
    Layout(
        "Spectronaut",
        marks=("pgproteingroups", "pgproteinaccessions", "pggenes"),
        names=("pggenes", "pgproteingroups", "pgproteinaccessions"),
        quantities={
            "quantity": r"(?:\[\d+\] )?(.+)\.pg\.quantity",
            "ibaq": r"(?:\[\d+\] )?(.+)\.pg\.ibaq",
        },
        raw_scale="intensities",
    ),
    Layout(
        "DIA-NN long report",
        marks=("run",),
        names=("genes", "proteingroup"),
        quantities={"lfq": r"pg\.maxlfq", "quantity": r"pg\.quantity"},
        flags=(("decoy", "1$", _DECOY),),
        runs=("run",),
        raw_scale="intensities",
    ),
    Layout(
        "MaxQuant",
        marks=("majorityproteinids", "proteinids"),
        names=("genenames", "majorityproteinids", "proteinids"),
        quantities={
            "lfq": r"lfq[ .]intensity[ .](.+)",
            "reporter": r"reporter[ .]intensity[ .]corrected[ .](.+)",
            "ratio": r"ratio h/l normalized (.+)",
            "intensity": r"intensity[ .](.+)",
            "ibaq": r"ibaq[ .](?!peptides$)(.+)",
            "spectral-count": r"ms[/.]ms[ .]count[ .](.+)",
        },
        flags=(
            ("reverse", r"\+", _DECOY),
            ("decoy", r"\+", _DECOY),
            ("proteinids", "REV__", _DECOY),
            ("potentialcontaminant", r"\+", _CONTAMINANT),
            ("contaminant", r"\+", _CONTAMINANT),
            ("proteinids", "CON__", _CONTAMINANT),
            ("onlyidentifiedbysite", r"\+", "only identified by a modified site"),
        ),
        raw_scale="intensities",
    ),
    Layout(
        "FragPipe",
        marks=("proteinprobability", "entryname"),
        names=("gene", "genenames", "proteinid", "protein"),
        quantities={
            "lfq": _FRAGPIPE_SAMPLE + " maxlfq intensity",
            "razor": _FRAGPIPE_SAMPLE + " razor intensity",
            "intensity": _FRAGPIPE_SAMPLE + " intensity",
            "spectral-count": _FRAGPIPE_SAMPLE + " spectral count",
        },
        flags=(("protein", "rev_", _DECOY), ("protein", "contam_", _CONTAMINANT)),
        raw_scale="intensities",
    ),
    Layout(
        "DIA-NN",
        marks=("firstproteindescription", "proteingroup", "nproteotypicsequences"),
        names=("precursorid", "genes", "proteingroup"),
        flags=(("proteingroup", "cRAP-|Cont_|contam_", _CONTAMINANT),),
        raw_scale="intensities",
    ),
    Layout("TMT-Integrator", marks=("referenceintensity", "maxpepprob"), names=("index",)),
    Layout("featureCounts", marks=("strand",), names=("geneid",), raw_scale="counts"),
    Layout("cBioPortal", marks=("hugosymbol",), names=("hugosymbol", "entrezgeneid")),
    Layout("LinkedOmics", marks=("attribname",), names=("attribname",)),
)

_ANNOTATION = re.compile(
    r"""
    entrez(id)? | ncbigeneid | (gene|protein)?description | (gene|transcript)?(bio)?type | taxid
    | chr(om|omosome)?(name)? | seqnames? | (start|end|stop)(position)? | strand | cytoband | width
    | (gene|protein|sequence|transcript|effective)?lengths? | gccontent | numberofproteins
    | (n|no|num|number|numberof|total)?(razor)?(unique)?(psm|peptide|spectrum|spectral)s?
      (counts?|number)?
    | n(proteotypic)?sequences | proteotypic | precursorcharge | maxpepprob | referenceintensity
    | (unique)?(razor)?(sequence)?coverage | (mw|molweight|molecularweight)(kda)? | calcpi
    | score | [pq]val(ue)? | fdr | padj | (protein|toppeptide)probability
    | id | index | ibaqpeptides | (note|comment|remark|annotation)s?
    """,
    re.VERBOSE,
)
_OVERALL = ("intensity", "ibaq", "msmscount", "total", "sum", "mean", "average")
_RUN_FILE = re.compile(r"(?:.*[\\/])?(.+?)\.(?:bam|sam|cram|raw|d|dia|mzml|wiff|htrms)", re.I)


def is_annotation(heading: str) -> bool:
    """Whether a column describes features, even if it does so in numbers."""
    key = heading_key(heading)
    return _ANNOTATION.fullmatch(key) is not None or heads_features(heading) or key in _OVERALL


def lone_quantity(header: list[str]) -> dict[int, str]:
    """A column such as iBAQ sums up the samples beside it. Where there are none, it is one."""
    found = {place: name for place, name in enumerate(header) if heading_key(name) in _OVERALL}
    return found if len(found) == 1 else {}


def layout_of(header: list[str]) -> Layout | None:
    """The program that wrote a table with this header, if it is a known one."""
    keys = set(map(heading_key, header))
    for layout in LAYOUTS:
        marked = keys.intersection(layout.marks) and keys.intersection(layout.names)
        if marked and (not layout.quantities or quantities_in(header, layout)):
            return layout
    return None


def quantities_in(header: list[str], layout: Layout) -> dict[str, dict[int, str]]:
    """For each quantity that the table has, its columns' places and their samples."""
    found = {}
    for quantity, pattern in layout.quantities.items():
        matches = enumerate(re.fullmatch(pattern, heading, re.I) for heading in header)
        columns = {place: match[match.lastindex or 0] for place, match in matches if match}
        if quantity == "reporter":  # bare channels are sums over the experiments, if there are any
            columns = {k: name for k, name in columns.items() if not name.isdigit()} or columns
        if columns:
            found[quantity] = columns
    return found


def run_names(headings: list[str]) -> list[str]:
    """Samples that are named by their files lose folder and extension, if they stay distinct."""
    matches = list(map(_RUN_FILE.fullmatch, headings))
    if sum(map(bool, matches)) < sum(map(bool, headings)):  # P1.D beside P1.C is no file
        return headings
    short = [match[1] if match else name for match, name in zip(matches, headings, strict=True)]
    return short if len(set(short)) == len(set(headings)) else headings
