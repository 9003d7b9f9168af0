# Fits earth, or ppr with the named smoother, to train.csv. Prints the seconds and then the
# predictions for test.csv.
suppressMessages(library(earth))
arguments <- commandArgs(trailingOnly = TRUE)
method <- arguments[1]
for (folder in arguments[-1]) {
  train <- as.matrix(read.csv(file.path(folder, "train.csv"), header = FALSE))
  test <- as.matrix(read.csv(file.path(folder, "test.csv"), header = FALSE))
  used <- which(apply(train[, -ncol(train)], 2, sd) > 0)
  x <- scale(train[, used])
  y <- train[, ncol(train)]
  test <- scale(test[, used], attr(x, "scaled:center"), attr(x, "scaled:scale"))
  set.seed(0)
  seconds <- system.time({
    if (method == "earth") {
      # As many terms as ogive's, and the better degree by GCV.
      terms <- min(max(nrow(x) %/% 4, 11), 81)
      fits <- lapply(1:2, function(degree) earth(x, y, degree = degree, nk = terms, thresh = 1e-5))
      fit <- fits[[which.min(sapply(fits, function(each) each$gcv))]]
    } else {
      # The number of terms by the same cross-validation as ogive's.
      pursue <- function(x, y, terms) {
        ppr(x, y, nterms = terms, max.terms = terms + 2, sm.method = method, df = 8)
      }
      folds <- sample(rep_len(1:5, nrow(x)))
      loss <- function(terms) sum(sapply(if (nrow(x) > 5000) 1 else 1:5, function(fold) {
        fit <- pursue(x[folds != fold, ], y[folds != fold], terms)
        sum((predict(fit, x[folds == fold, ]) - y[folds == fold])^2)
      }))
      losses <- c()
      while (length(losses) < 12 && (length(losses) == 0 || length(losses) < which.min(losses) + 2)) {
        losses <- c(losses, loss(length(losses) + 1))
      }
      fit <- pursue(x, y, which.min(losses))
    }
  })[["elapsed"]]
  cat(seconds, predict(fit, test), "\n")
}
