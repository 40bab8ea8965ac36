# gpuomics run configs/laptop.yaml
#
# Keys are the commands' options. Paths are relative to the folder that you run from. For your
# own data, delete the first step and point `rna` and `protein` at your files.

# These apply to every step that has such an option.
backend: numpy
memory_limit: 4GiB

steps:
  - command: simulate
    samples: 60
    genes: 300
    out: results/cohort

  - command: proteome
    rna: results/cohort/rna.tsv
    protein: results/cohort/protein.tsv
    # cohort: [[other/rna.tsv, other/protein.tsv]]
    out: results/proteome

  - command: predict
    model: results/proteome/model.npz
    rna: results/cohort/rna.tsv
    out: results/predicted
