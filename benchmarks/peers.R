# Time one R peer on the table in FOLDER/input.csv:  Rscript peers.R WORK FOLDER [NUMBER...]
# Writes the median CPU time of some repeats, then the answer, to FOLDER/output.txt.
arguments <- commandArgs(trailingOnly = TRUE)
table <- as.matrix(read.csv(file.path(arguments[2], "input.csv"), header = FALSE))
numbers <- as.numeric(arguments[-(1:2)])
y <- table[, 1]
x <- table[, -1]

grow <- function(rows, trees, tries, importance) {
  ranger::ranger(
    x = x[rows, ], y = y[rows], num.trees = trees, mtry = tries, min.node.size = 1, min.bucket = 5,
    importance = if (importance) "permutation" else "none", num.threads = 1, verbose = FALSE
  )
}

works <- list(
  # Rows with no target are new people.
  forest = list(
    run = function() grow(!is.na(y), numbers[2], numbers[3], numbers[4]),
    answer = function(forest) predict(forest, x[is.na(y), ], num.threads = 1)$predictions
  ),
  selection = list(
    run = function() lapply(seq_along(y), function(row) grow(-row, 5000, ncol(x) / 3, TRUE)),
    answer = function(forests) {
      sapply(seq_along(y), function(row) predict(forests[[row]], x[row, , drop = FALSE])$predictions)
    }
  ),
  missforest = list(
    run = function() missForest::missForest(table, num.threads = 1),
    answer = function(fit) fit$ximp[is.na(table)]
  ),
  pca = list(
    run = function() missMDA::imputePCA(table, ncp = numbers[2]),
    answer = function(fit) fit$completeObs[is.na(table)]
  )
)

work <- works[[arguments[1]]]
set.seed(0)
times <- c()
for (turn in seq_len(numbers[1])) {
  times <- c(times, sum(system.time(fit <- work$run())[1:2]))
}
writeLines(format(c(median(times), work$answer(fit)), digits = 17), file.path(arguments[2], "output.txt"))
