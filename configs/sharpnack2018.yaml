# gpuomics run configs/sharpnack2018.yaml
#
# The analyses of Sharpnack et al. (2018), on a simulated cohort of the paper's 51 samples. For
# your own data, delete the first step and change the files and the label.

steps:
  - command: simulate
    samples: 51
    genes: 300
    subtypes: 2
    out: results/cohort

  - command: correlate
    rna: results/cohort/rna.tsv
    protein: results/cohort/protein.tsv
    labels: results/cohort/labels.tsv
    label: subtype
    method: spearman
    # counts: both  # if the files hold read and spectral counts
    out: results/correlate

  - command: biomarker
    rna: results/cohort/rna.tsv
    protein: results/cohort/protein.tsv
    labels: results/cohort/labels.tsv
    label: subtype
    out: results/biomarker

  - command: predict
    model: results/biomarker/model.npz
    rna: results/cohort/rna.tsv
    protein: results/cohort/protein.tsv
    out: results/classified
