"""The next-place baselines' options."""

# fmt: off
RNN = {
    "max_history": 64, "run": 32,
    "epochs": 15, "epoch_targets": 200_000, "batch_size": 16, "learning_rate": 0.04, "weight_decay": 0.3,
}
ERPP = {**RNN, "cell": "lstm", "context": "clock"}
STLSTM = {**RNN, "cell": "lstm", "context": "gaps"}
COUNTING = {"max_history": 10_000, "timed": 1.0}
MARKOV = {"max_history": 1}
