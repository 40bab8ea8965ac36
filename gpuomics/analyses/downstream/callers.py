"""What somatic callers write in a VCF: who is the normal, and each call's status and reads."""

import re

from gpuomics.io.sequences.variants import VcfRecord

SOMATIC, GERMLINE, NOT_SOMATIC = "somatic", "germline", "not somatic"

# Loss of heterozygosity and VarDict's AFDiff are shifts of an allele that the normal has too.
# VarDict's Deletion and SampleSpecific mean that one of the two samples has no reads there.
_STATUS_WORDS = {
    SOMATIC: ("somatic", "strongsomatic", "likelysomatic"),
    GERMLINE: ("germline", "loh", "strongloh", "likelyloh", "afdiff"),
    NOT_SOMATIC: (
        *("wildtype", "reference", "posttranscriptionalmodification"),
        *("deletion", "samplespecific"),
    ),
}
_STATUSES = {word: status for status, words in _STATUS_WORDS.items() for word in words}
_SS_CODES = {"1": GERMLINE, "2": SOMATIC, "3": GERMLINE}  # of VarScan, SomaticSniper and MuSE
_DECLARED_NORMAL = re.compile(r"^##(?:normal_sample=(.+)|PEDIGREE=.*Original=([^,>]+))", re.M)
_NAMED_NORMAL = re.compile(r"(?<![a-z])normal(?![a-z])|^TCGA-\w\w-\w{4}-1\d", re.IGNORECASE)


def normal_samples(header: str, samples: list[str]) -> set[str]:
    """The samples that the header declares to be normal, or whose names say so."""
    normals = {first or second for first, second in _DECLARED_NORMAL.findall(header)}
    normals |= {n for n in samples if _NAMED_NORMAL.search(n) and "tumo" not in n.lower()}
    normals |= {f"{name}-match" for name in samples}  # VarDict's
    normals |= {f"{name[:-1]}N" for name in samples if re.search(r"[-_.\d]T$", name)}
    return normals.intersection(samples)


def status_of(word: str) -> str:
    """The meaning of a MAF's Mutation_Status or VarDict's STATUS; empty if it is unknown."""
    return _STATUSES.get(re.sub("[^a-z]", "", word.lower()), "")


def call_status(info: dict[str, str], call: dict[str, str]) -> str:
    """What the caller concluded by comparing the tumour with its normal; empty if it did not."""
    code = call.get("SS", info.get("SS", ""))
    if code.isdecimal():
        return _SS_CODES.get(code, NOT_SOMATIC)
    return status_of(info.get("STATUS", info.get("VARDICT_STATUS", "")))


def genotype_has(call: dict[str, str], number: int) -> bool:
    """Whether the genotype holds an alternative allele. They count from 1."""
    return str(number) in re.split("[/|]", call.get("GT", ""))


def read_counts(record: VcfRecord, call: dict[str, str], number: int) -> tuple[str, str]:
    """The depth, and the reads of an alternative allele. Each is empty if the caller gave none."""
    allele, count = record.alleles[number - 1], len(record.alleles)

    def values(name: str) -> list[str]:
        return call[name].split(",") if name in call else []

    if len(values("AD")) == count + 1:
        every, own = values("AD"), values("AD")[number]
    elif "TIR" in call:  # Strelka's indels; the first of two tiers is the one to use
        every, own = values("TAR")[:1] + values("TIR")[:1], values("TIR")[0]
    elif f"{allele}U" in call:  # Strelka's substitutions
        every = [reads for base in "ACGT" for reads in values(f"{base}U")[:1]]
        own = values(f"{allele}U")[0]
    else:
        every, own = [], ""
        # VarScan, VarDict, FreeBayes and Platypus list the alternative alleles alone.
        for alternative, others in (("AD", "RD"), ("VD", "RD"), ("AO", "RO"), ("NV", "")):
            if len(values(alternative)) == count:
                every = values(others) and values(others) + values(alternative)
                own = values(alternative)[number - 1]
                break
        if not own and len(values("DP4")) == 4:  # by strand: reference first, then the variant
            every, own = values("DP4"), _total(values("DP4")[2:])
    depth = values("DP") or values("NR")
    return depth[0] if depth else _total(every), own.strip(".")


def _total(counts: list[str]) -> str:
    known = [count for count in counts if count != "."]
    return str(sum(map(int, known))) if known and all(map(str.isdecimal, known)) else ""
