# gpuomics run configs/li2019.yaml
#
# The proteome model of Li et al. (2019) and its analyses, on a simulated cohort. For your own data,
# delete the first step. li2019-enrichment.yaml goes on from these results.

steps:
  - command: simulate
    samples: 77
    genes: 200
    out: results/cohort

  - command: proteome
    rna: results/cohort/rna.tsv
    protein: results/cohort/protein.tsv
    # cohort: [[ovarian/rna.tsv, ovarian/protein.tsv]]  # the paper also learns from a second tissue
    model: paper
    importance: true
    weight_grid: true
    learning_curve: true
    out: results/proteome
