"""Gene-set enrichment (Li 2019)."""

from gpuomics.workflows.enrich.run import enrich_lists, enrich_ranking

__all__ = ["enrich_lists", "enrich_ranking"]
