# Contrasts and F tests by limma. Run `Rscript make.R` in this folder.
library(limma)
set.seed(1)
class <- factor(rep(c("A", "B", "C"), c(5, 6, 7)))
batch <- factor(rep(c("x", "y"), 9))
values <- matrix(rnorm(60 * 18), 60) * sqrt(4 / rchisq(60, 4)) / 2
values[1:15, class == "A"] <- values[1:15, class == "A"] + 2
values <- round(values, 3)
dimnames(values) <- list(sprintf("P%02d", 1:60), sprintf("S%02d", 1:18))

design <- model.matrix(~ 0 + class + batch)
contrasts <- makeContrasts(classA - classC, classB - classC, levels = design)
fit <- eBayes(contrasts.fit(lmFit(values, design), contrasts))
rest <- eBayes(lmFit(values, model.matrix(~ I(class == "B") + batch)))

# limma's F is approximate where values are missing, so there its variance moderates lm's F.
gaps <- values
gaps[sample(length(gaps), 100)] <- NA
gaps[1, class == "A"] <- NA
variance <- suppressWarnings(eBayes(lmFit(gaps, design)))$s2.post
between <- apply(gaps, 1, function(y) anova(lm(y ~ batch + class))["class", "Mean Sq"])

save <- function(table, name) write.table(table, name, sep = "\t", quote = FALSE, col.names = NA)
save(data.frame(class, batch, row.names = colnames(values)), "labels.tsv")
save(values, "complete.tsv")
save(gaps, "gaps.tsv")
save(data.frame(
  change = fit$coefficients[, 1], t = fit$t[, 1], p = fit$p.value[, 1],
  rest_t = rest$t[, 2], rest_p = rest$p.value[, 2],
  f = fit$F, f_p = pf(fit$F, 2, fit$df.total, lower.tail = FALSE), gaps_f = between / variance
), "expected.tsv")
