# gpuomics run configs/lehtio2021.yaml
#
# The subtype classifiers of Lehtiö et al. (2021), on a simulated cohort. For your own data,
# delete the first step, point `data` and `labels` at your files, and raise `splits` to 100.

data: results/cohort/protein.tsv
labels: results/cohort/labels.tsv
label: subtype
preset: paper
splits: 10
# counts: psm_counts.tsv  # DEqMS instead of limma

steps:
  - command: simulate
    samples: 60
    genes: 600
    out: results/cohort

  - command: differential
    out: results/differential

  - command: subtype
    method: svm-rfe
    out: results/svm

  - command: subtype
    method: ktsp
    # data: dia.tsv
    # reference: tmt.tsv  # the same samples on the deeper platform
    out: results/ktsp

  - command: predict
    model: results/ktsp/model.npz
    out: results/ktsp_calls
