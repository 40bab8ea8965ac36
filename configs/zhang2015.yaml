# gpuomics run configs/zhang2015.yaml
#
# Zhang et al. (2015): an mRMR ranking, the curves of four classifiers, and the first panel to
# reach an MCC of 0.9. For your own data, delete the first step, point `data` and `labels` at your
# files, and remove `top` and `trees`, which keep this example short.

steps:
  - command: simulate
    samples: 120
    genes: 1000
    out: results/cohort

  - command: mrmr
    data: results/cohort/protein.tsv
    labels: results/cohort/labels.tsv
    label: subtype
    scheme: mid
    resamples: 100
    out: results/mrmr

  - command: ifs
    data: results/cohort/protein.tsv
    labels: results/cohort/labels.tsv
    label: subtype
    classifier: all
    test_share: 0.2
    folds: 10
    rule: reach
    target_mcc: 0.9
    top: 20
    trees: 10
    out: results/ifs

  - command: predict
    model: results/ifs/model.npz
    data: results/cohort/protein.tsv
    out: results/classified
