"""Files as variant callers and annotators write them."""

import gzip

import pytest

import gpuomics as go

SITES = "#CHROM POS ID REF ALT QUAL FILTER INFO"
VEP = (
    '##INFO=<ID=CSQ,Number=.,Type=String,Description="From VEP. Format: Allele|Consequence|SYMBOL">'
)
SNPEFF = (
    "##INFO=<ID=ANN,Number=.,Type=String,Description=\"Functional annotations: 'Allele | "
    "Annotation | Annotation_Impact | Gene_Name' \">"
)
MAF = "Tumor_Sample_Barcode Chromosome Start_Position Reference_Allele Tumor_Seq_Allele2"
HAS, LACKS = "0/1:60,20", "0/0:80,0"


@pytest.fixture
def save(tmp_path):
    def write(*lines, name="P1.vcf", meta=()):
        path = tmp_path / name
        path.write_text("\n".join([*meta, *(line.replace(" ", "\t") for line in lines), ""]))
        return path

    return write


@pytest.fixture
def vcf(save):
    def write(samples, *records, meta=(), name="P1.vcf"):
        meta = ["##fileformat=VCFv4.2", *meta]
        return save(f"{SITES} FORMAT {samples}", *records, name=name, meta=meta)

    return write


@pytest.fixture
def maf(save):
    return lambda columns, *rows: save(f"{MAF} {columns}", *rows, name="all.maf")


def tables(*paths, **options):
    return go.tmb(list(paths), **{"megabases": 1, "assume_coding": True} | options).tables


def outcomes(*paths, **options):
    return tables(*paths, **options)["variants"]["outcome"].tolist()


def burdens(*paths, **options):
    return tables(*paths, **options)["tmb"]["tmb"].to_dict()


def test_a_variant_is_coding_if_any_entry_of_its_allele_is(vcf):
    entries = {
        "ANN=T|structural_interaction_variant|HIGH|A,T|missense_variant|MODERATE|A": "counted",
        "ANN=T|protein_protein_contact|HIGH|A,T|synonymous_variant|LOW|A": "counted",
        "ANN=T|sequence_feature|MODERATE|A,T|synonymous_variant|LOW|A": "counted",
        "ANN=T|5_prime_UTR_premature_start_codon_gain_variant|LOW|A": "non_coding",
        "CSQ=T|splice_region_variant&intron_variant|A,T|synonymous_variant|B": "counted",
        "CSQ=T|splice_donor_variant&non_coding_transcript_variant|A": "non_coding",
        "CSQ=T|splice_donor_5th_base_variant&intron_variant|A": "non_coding",
        "CSQ=T|stop_gained|A,T|stop_gained|TP53": "suppressor",
        "CSQ=T|stop_gained|A,T|missense_variant|TP53": "counted",
        "CSQ=G|missense_variant|A,T|intron_variant|A": "non_coding",  # split after annotation
    }
    records = [f"1 {at} . C T . . {info} GT:AD {HAS}" for at, info in enumerate(entries, 1)]
    path = vcf("T", *records, meta=[VEP, SNPEFF])
    assert outcomes(path, suppressors={"TP53"}) == [*entries.values()]


@pytest.mark.parametrize(
    ("change", "info"),
    [
        ("GT G,GG", "CSQ=-|frameshift_variant|A,G|intron_variant|A"),
        ("GT G,GG", "ANN=G|frameshift_variant|HIGH|A,GG|intron_variant|LOW|A"),
        ("GT G,AT", "CSQ=G|frameshift_variant|A,AT|intron_variant|A"),
        ("GT G,AT", "CSQ=-|frameshift_variant|A,A|intron_variant|A"),  # with --minimal
        ("GT G,GTT,*", "CSQ=-|frameshift_variant|A,TT|intron_variant|A"),
    ],
)
def test_each_allele_gets_its_own_effect(vcf, change, info):
    path = vcf("T", f"1 5 . {change} . . {info} GT 1/2", meta=[VEP, SNPEFF])
    effects = tables(path, skip=["depth"])["variants"]["effect"]
    assert effects.tolist() == ["frameshift_variant", "intron_variant"]


def test_the_classes_of_a_maf(maf):
    classes = {
        "START_CODON_SNP .": "counted",
        "Stop_Codon_Del .": "counted",
        "Start_Codon_Ins .": "counted",
        "Splice_Region splice_region_variant,synonymous_variant": "counted",
        "Splice_Region splice_region_variant,intron_variant": "non_coding",
        "De_novo_Start_InFrame .": "non_coding",
        "5'UTR .": "non_coding",
    }
    rows = [f"A 1 {at} C T {cells}" for at, cells in enumerate(classes, 1)]
    path = maf("Variant_Classification Consequence", *rows)
    assert outcomes(path, skip=["depth"]) == [*classes.values()]


def test_only_somatic_calls_count(vcf, maf):
    statuses = {
        "counted": ["STATUS=StrongSomatic", "STATUS=LikelySomatic", "SS=2"],
        "germline": ["STATUS=StrongLOH", "STATUS=LikelyLOH", "STATUS=AFDiff", "SS=1", "SS=3"],
        "not_somatic": ["STATUS=SampleSpecific", "SS=0", "SS=5"],
    }
    for outcome, infos in statuses.items():
        records = [f"1 {at} . C T . . {i} GT:AD {HAS} {HAS}" for at, i in enumerate(infos, 1)]
        assert outcomes(vcf("NORMAL TUMOR", *records)) == [outcome] * len(infos)
    words = ["Somatic Valid", "Unknown .", "LOH .", "None Invalid"]
    rows = [f"A 1 {at} C T {cells}" for at, cells in enumerate(words, 1)]
    found = outcomes(maf("Mutation_Status Validation_Status", *rows), skip=["depth"])
    assert found == ["counted", "counted", "germline", "not_somatic"]


@pytest.mark.parametrize(
    ("samples", "meta"),
    [
        ("X X-match", []),
        ("X_T X_N", []),
        ("X X_normal", []),
        ("TCGA-A1-0001-01A TCGA-A1-0001-10A", []),
        ("X Y", ["##PEDIGREE=<Derived=X,Original=Y>"]),
    ],
)
def test_the_normal_is_no_tumour_and_its_variants_are_germline(vcf, samples, meta):
    records = f"1 1 . C T . . . GT:AD {HAS} {LACKS}", f"1 2 . C T . . . GT:AD {HAS} {HAS}"
    assert burdens(vcf(samples, *records, meta=meta)) == {samples.split()[0]: 1}


@pytest.mark.parametrize(("info", "other"), [(".", LACKS), ("STATUS=LikelySomatic", HAS)])
def test_a_column_that_may_be_the_normal_is_refused(vcf, info, other):
    path = vcf("X Y", f"1 1 . C T . . {info} GT:AD {HAS} {other}")
    with pytest.raises(go.InputError, match="may be a normal"):
        burdens(path)
    assert burdens(path, sample=["X"]) == {"X": 1}


@pytest.mark.parametrize("skip", [[], ["depth"]])
def test_a_sample_counts_only_the_alleles_of_its_genotype(vcf, skip):
    calls = [(HAS, LACKS), ("0/0:70,10", HAS), ("./.:70,10", HAS)]
    records = [f"1 {at} . C T . . . GT:AD {a} {b}" for at, (a, b) in enumerate(calls, 1)]
    path = vcf("A B", *records)
    assert burdens(path, skip=skip) == {"A": 1, "B": 2}
    assert burdens(path, sample=["A"], skip=skip) == {"A": 1}
    alone = vcf("A", *(record.rpartition(" ")[0] for record in records))
    assert outcomes(alone, skip=skip) == ["counted", "genotype", "genotype"]


def test_the_depths_of_each_caller(vcf):
    calls = [
        "C T . . . DP:AU:CU:GU:TU 80:0,0:60,70:0,0:20,25",  # Strelka
        "CA C . . . DP:TAR:TIR 80:60,65:20,22",
        "C T . . . GT:DP:RD:AD 0/1:80:60:20",  # VarScan
        "C T . . . GT:VD:RD 0/1:20:30,30",  # VarDict
        "C T . . . GT:RO:AO 0/1:60:20",  # FreeBayes
        "C T . . . GT:NR:NV 0/1:80:20",  # Platypus
        "C T . . . GT:DP4 0/1:30,30,12,8",  # SomaticSniper
        "C T . . . GT:AD:DP:AU:CU:GU:TU 0/1:.:.:0,0:60,70:0,0:20,25",  # merged
    ]
    path = vcf("T", *(f"1 {10 * at} . {call}" for at, call in enumerate(calls, 1)))
    found = tables(path)["variants"][["depth", "alt_depth", "outcome"]]
    assert found.to_numpy().tolist() == [[80, 20, "counted"]] * len(calls)


def test_a_merged_file_without_genotypes(vcf):
    path = vcf("A B", "1 1 . C T . . . DP:TU 80:20,20 .:.", "1 2 . C T . . . DP:TU 80:0,1 80:9,9")
    assert burdens(path, skip=["depth"]) == {"A": 1, "B": 1}


def test_substitutions_and_indels_in_two_files_are_one_tumour(vcf):
    paths = [
        vcf("NORMAL TUMOR", f"1 {at} . C T . . . GT:AD {LACKS} {HAS}", name=name)
        for at, name in enumerate(["P1.somatic.snvs.vcf", "P1.somatic.indels.vcf"], 1)
    ]
    assert burdens(*paths) == {"P1.somatic": 2}


def test_varscans_unnamed_samples_are_not_added_up(vcf):
    record, meta = f"1 1 . C T . . . GT:AD {HAS}", ["##source=VarScan2"]
    paths = [vcf("Sample1", record, meta=meta, name=f"{name}.snp.vcf") for name in "AB"]
    assert burdens(*paths) == {"A": 1, "B": 1}


def test_bgzip(vcf, tmp_path):
    lines = vcf("TUMOR", f"1 1 . C T . . . GT:AD {HAS}").read_bytes().splitlines(keepends=True)
    (tmp_path / "P1.vcf.bgz").write_bytes(b"".join(map(gzip.compress, [*lines, b""])))
    assert burdens(tmp_path / "P1.vcf.bgz") == {"P1": 1}


def test_lists_match_however_a_variant_is_spelled(vcf, save):
    sites = ["chr1 5 . CAAAT TAAAT", "chrX 20 . CTT CT", "chrM 30 . A G", "chr1 40 . C T"]
    path = vcf("T", *(f"{site} . . . GT:AD {HAS}" for site in sites))
    known = ["NC_000001.11 5 . C T,G", "NC_000023.11 20 . CT C", "MT 30 . AC GC"]
    listed = save(SITES, *(f"{site} . . ." for site in known), name="known.vcf")
    assert outcomes(path, dbsnp=listed) == ["dbsnp"] * 3 + ["counted"]
    assert outcomes(path, cosmic=save("1:5:C>T", name="known.txt"))[0] == "cosmic"


def test_an_rs_identifier_does_not_overrule_a_matched_normal(vcf, maf):
    assert outcomes(vcf("TUMOR", f"1 1 rs5 C T . . . GT:AD {HAS}")) == ["dbsnp"]
    assert outcomes(vcf("NORMAL TUMOR", f"1 1 rs5 C T . . . GT:AD {LACKS} {HAS}")) == ["counted"]
    path = maf("dbSNP_RS n_depth", "A 1 1 C T rs5 40", "B 1 1 C T rs5 NA")
    assert outcomes(path, skip=["depth"]) == ["counted", "dbsnp"]


def test_cosmics_identifiers_are_removed_from_panels_but_not_from_exomes(vcf):
    path = vcf("TUMOR", f"1 1 COSV5 C T . . . GT:AD {HAS}")
    assert outcomes(path, megabases=1.1) == ["cosmic"]
    assert outcomes(path, megabases=30) == ["counted"]


def test_regions_must_share_a_chromosome_with_the_variants(maf, save):
    path = maf("t_depth t_alt_count", "A 23 5 C T 80 20")
    assert outcomes(path, regions=save("chrX 0 100", name="a.bed")) == ["counted"]
    with pytest.raises(go.InputError, match="shares no chromosome"):
        outcomes(path, regions=save("CM000685.2 0 100", name="a.bed"))


def test_depths_never_lower_a_burden_unnoticed(maf):
    def with_depths(*depths):
        return maf("t_depth t_alt_count", *(f"A 1 {at} C T {d} 10" for at, d in enumerate(depths)))

    with pytest.raises(go.InputError, match="median depth of 30"):
        burdens(with_depths(*[30] * 20))
    assert burdens(with_depths(*[30] * 20), depth=20) == {"A": 20}
    assert outcomes(with_depths(*[80] * 20, "NA"))[-1] == "no_depth"
    with pytest.raises(go.InputError, match="no read depths"):
        burdens(with_depths(80, 80, "NA"))


def test_a_flagged_sample_has_no_burden_rather_than_zero(maf):
    rows = [f"A 1 {at} C T {'oxog,' * (at % 2)}wga" for at in range(20)]
    result = go.tmb(
        maf("FILTER", *rows, "B 1 1 C T PASS"), megabases=1, assume_coding=True, skip=["depth"]
    )
    assert result.tables["tmb"]["tmb"].isna().tolist() == [True, False]
    assert result.summary["median_tmb"] == 1


def test_a_mafs_headings_may_change_their_case_and_punctuation(tmp_path):
    header = "HUGO SYMBOL\tchromosome\tStart position\treference_allele\tTumor Seq Allele2\t"
    text = header + "tumor_sample_barcode\nTP53\t17\t{}\tC\tT\ts1\n"
    path = tmp_path / "a.maf"
    path.write_text(text.format(7675088))
    found = tables(path, skip=["depth"])["variants"]
    assert found[["gene", "variant"]].to_numpy().tolist() == [["TP53", "17:7675088:C:T"]]
    path.write_text(text.format("82.534"))
    with pytest.raises(go.InputError, match=r"whole numbers, but has '82\.534'"):
        tables(path)
