# gpuomics run configs/gpu-node.yaml
#
# One machine with one or more GPUs. With several, each gets a Dask-CUDA worker; choose among them
# with CUDA_VISIBLE_DEVICES. For your own data, delete the first step and change the paths.

backend: cupy # an error, not a slow run, if no GPU works

steps:
  - command: simulate
    samples: 60
    genes: 150
    out: results/cohort

  - command: proteome
    rna: results/cohort/rna.tsv
    protein: results/cohort/protein.tsv
    out: results/proteome
