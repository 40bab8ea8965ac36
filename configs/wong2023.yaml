# gpuomics run configs/wong2023.yaml
#
# PROSE (Wong et al., 2023) on a cohort. For your own data, delete the first step. To use the
# paper's matrix, delete the second too: docs/prioritize.md says where to get it.

steps:
  - command: simulate
    samples: 60
    detection_bias: 3  # so that co-expression says something of detection
    out: results/cohort

  - command: coexpress
    rna: results/cohort/rna.tsv
    out: results/coexpression

  - command: prioritize
    coexpression: results/coexpression/coexpression.parquet
    protein: results/cohort/protein.tsv
    preset: paper
    rule: detected  # the paper's tumours are log ratios, and used p1
    # housekeepers: housekeepers.tsv
    # id_map: accession_to_symbol.tsv
    labels: results/cohort/labels.tsv
    label: subtype
    rna: results/cohort/rna.tsv
    # embedding: umap  # the paper's map, which compiles for half a minute in every run
    out: results/prioritized
