# limma's tests for three designs in which patients have several samples.
# Run it in this folder: Rscript make.R
library(limma)
set.seed(1)

# Twelve patients are sick or well. Most were sampled before and after a treatment.
samples <- expand.grid(time = c("pre", "post"), patient = sprintf("p%02d", 1:12))[-c(3, 16, 22), ]
samples$class <- paste0(ifelse(as.integer(samples$patient) <= 6, "sick", "well"), samples$time)
samples$purity <- round(runif(nrow(samples)), 2)
rownames(samples) <- paste(samples$patient, samples$time, sep = "_")

n <- 120
own <- matrix(rnorm(n * 12, sd = runif(n, 0.3, 1.5)), n)[, as.integer(samples$patient)]
x <- 20 + (own + rnorm(length(own), sd = 0.7)) * exp(rnorm(n, sd = 0.3))
x[1:20, samples$time == "post"] <- x[1:20, samples$time == "post"] + 1.5
x[61:n, ][runif(60 * ncol(x)) < 0.1] <- NA
x <- round(x, 3)
dimnames(x) <- list(sprintf("g%03d", 1:n), rownames(samples))

# Each comparison is a coefficient, since contrasts.fit is approximate where values are missing.
tested <- function(name, fit, coefficient, comparison, correlation = NA) {
  table <- topTable(eBayes(fit), coefficient, Inf, sort.by = "none")
  data.frame(
    feature = rownames(table), design = name, comparison, table[c("logFC", "t", "P.Value")],
    correlation
  )
}

design <- model.matrix(~ class + purity, samples)
correlation <- duplicateCorrelation(x, design, block = samples$patient)$consensus
fit <- lmFit(x, design, block = samples$patient, correlation = correlation)
results <- lapply(c("sickpre", "wellpost", "wellpre"), function(class) {
  tested("block", fit, paste0("class", class), paste0(class, "-sickpost"), correlation)
})

means <- avearrays(x, ID = as.character(samples$patient))
health <- rep(c("sick", "well"), each = 6)
results$averaged <- tested("averaged", lmFit(means, model.matrix(~health)), 2, "well-sick")

whole <- samples$patient %in% names(which(table(samples$patient) == 2))
pairs <- droplevels(samples[whole, ])
design <- model.matrix(~ patient + I(time == "pre"), pairs)
results$paired <- tested("paired", lmFit(x[, whole], design), ncol(design), "pre-post")

write <- function(table, name) write.table(table, name, FALSE, FALSE, "\t", row.names = FALSE)
write(data.frame(sample = rownames(samples), samples), "labels.tsv")
write(data.frame(feature = rownames(x), x), gzfile("input.tsv.gz"))
write(do.call(rbind, results), gzfile("tests.tsv.gz"))
