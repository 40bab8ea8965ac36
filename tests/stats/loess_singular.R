# Rscript tests/stats/loess_singular.R: the curves in test_variance_prior.py. R warns of both.
for (counts in list(rep(1:4, c(8, 6, 4, 2)), rep(c(1, 2, 3, 5, 9), c(10, 6, 2, 1, 1)))) {
  y <- sin(1:20) - log2(counts)
  print(unique(fitted(loess(y ~ log2(counts), span = 0.75))), digits = 12)
}
