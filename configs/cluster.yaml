# gpuomics run configs/cluster.yaml
#
# A Dask cluster that is already running; docs/scaling.md has a Slurm script that starts one. Only
# this command reads and writes files, so the workers need no shared file system. For your own
# data, delete the first step and change the paths.

scheduler: scheduler.json # from `dask scheduler --scheduler-file`; or tcp://host:8786
backend: auto # the workers' GPUs, if they have them

steps:
  - command: simulate
    samples: 60
    genes: 300
    out: results/cohort

  - command: proteome
    rna: results/cohort/rna.tsv
    protein: results/cohort/protein.tsv
    out: results/proteome
