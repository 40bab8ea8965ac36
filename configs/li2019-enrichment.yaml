# gpuomics run configs/li2019-enrichment.yaml
#
# The enrichment and network analyses of Li et al. (2019), on the tables that `gpuomics proteome`
# wrote to results/proteome. Point `gene_sets` and `network` at your own files.

gene_sets: [pathways.gmt]

steps:
  - command: enrich
    table: results/proteome/scores.tsv
    column: pearson
    quantiles: 4
    out: results/predictability

  # Which proteins gain most over their own transcript?
  - command: enrich
    table: results/proteome/scores.tsv
    column: pearson
    minus: pearson_rna
    quantiles: 4
    out: results/improvement

  - command: enrich
    table: results/proteome/drivers.tsv
    column: permutation
    top: 500
    out: results/drivers

  - command: modules
    table: results/proteome/drivers.tsv
    top: 500
    network: network.tsv
    # method: girvan-newman  # the paper's, and slow
    out: results/modules
