# Rscript nnet.R data.csv nodes decay: prints the seconds and the mean squared error where nnet stops.
arguments <- commandArgs(trailingOnly = TRUE)
data <- as.matrix(read.csv(arguments[1], header = FALSE))
x <- data[, -ncol(data)]
y <- data[, ncol(data)]
invisible(loadNamespace("nnet"))
runs <- sapply(1:3, function(seed) {
  set.seed(seed)
  start <- Sys.time()
  fit <- nnet::nnet(x, y, size = as.integer(arguments[2]), decay = as.numeric(arguments[3]),
                    linout = TRUE, trace = FALSE, MaxNWts = 10000)
  c(as.numeric(Sys.time() - start, units = "secs"), mean(fit$residuals^2))
})
cat(apply(runs, 1, median), "\n")
