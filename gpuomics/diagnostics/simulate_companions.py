"""The other files that commands read, made to fit a simulated cohort."""

import numpy as np
import pandas as pd

RANDOM_SETS = 20
LINKS_PER_GENE = 3
STRAY_LINKS = 0.1  # the share that leads out of a module
MOTIFS = {"planted": "TGTACATA", "decoy1": "GCCTGGAC", "decoy2": "CAGCGTTC"}
UTR_LENGTHS = (60, 240)
VARIANTS_PER_SAMPLE = 12
TMT_CHANNELS = ("126", "127N", "127C", "128N", "128C", "129N", "129C", "130N", "130C", "131")


def gene_sets(modules: pd.Series, rng: np.random.Generator) -> str:
    """GMT: each module, and sets drawn at random. `modules` has each gene's."""
    lines = [
        [f"module{number}", "a planted module", *members.index]
        for number, members in modules.groupby(modules)
    ]
    for number, size in enumerate(rng.integers(10, 60, RANDOM_SETS), 1):
        members = rng.choice(len(modules), min(size, len(modules)), replace=False)
        lines.append([f"random{number}", "drawn at random", *modules.index[np.sort(members)]])
    return "".join("\t".join(line) + "\n" for line in lines)


def network(modules: pd.Series, rng: np.random.Generator) -> pd.DataFrame:
    """Weighted edges, most of them within a module."""
    numbers = modules.to_numpy()
    order, sizes = np.argsort(numbers, kind="stable"), np.bincount(numbers)
    first = np.repeat(np.arange(len(numbers)), LINKS_PER_GENE)
    own = numbers[first]
    within = order[(sizes.cumsum() - sizes)[own] + rng.integers(sizes[own])]
    strays = rng.random(len(first)) < STRAY_LINKS
    second = np.where(strays, rng.integers(len(numbers), size=len(first)), within)
    a, b = np.unique(np.sort([first, second], axis=0)[:, first != second], axis=1)
    weight = np.where(numbers[a] == numbers[b], 0.7, 0.4) + 0.3 * rng.random(len(a))
    columns = {"gene_b": modules.index[b], "weight": weight.round(3)}
    return pd.DataFrame(columns, modules.index[a].rename("gene_a"))


def motifs() -> str:
    """JASPAR's format."""
    lines = []
    for name, word in MOTIFS.items():
        lines.append(f">{name}")
        for base in "ACGT":
            lines.append(f"{base} [ {' '.join('97' if at == base else '1' for at in word)} ]")
    return "\n".join(lines) + "\n"


def utrs(carriers: pd.Series, rng: np.random.Generator) -> str:
    """FASTA: a random sequence per gene, with the planted motif where `carriers` is true."""
    ends = rng.integers(*UTR_LENGTHS, len(carriers)).cumsum()
    bases = rng.choice(np.frombuffer(b"ACGT", np.uint8), ends[-1]).tobytes().decode()
    return "".join(
        f">{gene}\n{bases[start:end]}{MOTIFS['planted'] * carries}\n"
        for (gene, carries), start, end in zip(carriers.items(), [0, *ends[:-1]], ends, strict=True)
    )


def variants(samples: pd.Index, genes: pd.Index, rng: np.random.Generator) -> str:
    """MAF, with a burden that varies between samples."""
    counts = 1 + rng.poisson(VARIANTS_PER_SAMPLE * rng.lognormal(0, 0.7, len(samples)))
    total = counts.sum()
    gene, base = rng.integers(len(genes), size=total), rng.integers(4, size=total)
    depth, bases = rng.integers(30, 300, total), np.array(list("ACGT"))
    effects = ["Missense_Mutation"] * 5 + ["Silent", "Silent", "Nonsense_Mutation", "Intron"]
    columns = {
        "Hugo_Symbol": genes[gene],
        "Chromosome": gene % 22 + 1,
        "Start_Position": gene * 10_000 + rng.integers(1, 3000, total),
        "Variant_Classification": rng.choice(effects, total),
        "Reference_Allele": bases[base],
        "Tumor_Seq_Allele2": bases[(base + rng.integers(1, 4, total)) % 4],
        "Tumor_Sample_Barcode": samples.repeat(counts),
        "t_depth": depth,
        "t_alt_count": rng.binomial(depth, 0.25),
        "FILTER": "PASS",
    }
    return str(pd.DataFrame(columns).to_csv(sep="\t", index=False, lineterminator="\n"))


def peptides(n_samples: int, n_peptides: int, rng: np.random.Generator) -> pd.DataFrame:
    """Novel peptides' ratios to the pool in TMT sets, with one value in a hundred an outlier."""
    shape, width = (n_peptides, n_samples), len(TMT_CHANNELS)
    ratios = rng.lognormal(0, 0.25, shape) * np.where(rng.random(shape) < 0.01, 8, 1)
    names = ["".join(row) + "K" for row in rng.choice(list("ADEFGHLMNPQSTVWY"), (n_peptides, 12))]
    channels = [f"set{at // width + 1:02d}_{TMT_CHANNELS[at % width]}" for at in range(n_samples)]
    table = pd.DataFrame(ratios.round(3), pd.Index(names, name="peptide"), channels)
    kinds = ["pseudogene", "intronic", "UTR5", "ncRNA_exonic", "intergenic"]
    table.insert(0, "annotation", rng.choice(kinds, n_peptides))
    return table
