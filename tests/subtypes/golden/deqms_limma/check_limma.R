# Recompute limma's columns from the inputs, and compare them with the stored ones.
# Run it in this folder: Rscript check_limma.R
library(limma)

same <- function(found, stored) stopifnot(all.equal(unname(found), stored, tolerance = 1e-9))
priors <- read.delim("priors.tsv", row.names = 1)

for (case in c("complete", "missing")) {
  stored <- function(name) read.delim(sprintf("%s_%s.tsv.gz", name, case))
  values <- as.matrix(stored("input")[, -(1:2)])
  class <- factor(substr(colnames(values), 1, 1))
  design <- model.matrix(~ 0 + class)
  colnames(design) <- levels(class)
  contrasts <- c("B-A", "C-A", "C-B")
  fit <- lmFit(values, design)
  fit <- eBayes(contrasts.fit(fit, makeContrasts(contrasts = contrasts, levels = design)))

  same(fit$df.prior, priors[case, "limma_df_prior"])
  same(fit$s2.prior, priors[case, "limma_s2_prior"])
  variance <- stored("variance")
  same(fit$sigma, variance$sigma)
  same(fit$df.residual, variance$df_residual)
  same(fit$s2.post, variance$limma_s2_post)
  for (name in contrasts) {
    found <- topTable(fit, name, number = Inf, sort.by = "none")
    tests <- subset(stored("tests"), contrast == name)
    for (column in c("logFC", "t", "P.Value", "adj.P.Val")) same(found[[column]], tests[[column]])
  }
  cat(case, "agrees with limma", format(packageVersion("limma")), "\n")
}
