"""The options behind `fit("deepmove", preset=...)`. Any other keeps the default in its signature."""

# fmt: off
DEFAULT = {
    "timed": 0.3,
    "epochs": 14, "epoch_targets": 200_000, "batch_size": 32, "learning_rate": 0.006,
    "weight_decay": 0.05, "embedding_decay": 10.0, "refit": 0.2,
}
# A batch holds eight users' runs where the authors' holds a session, so there are far fewer steps to take.
PAPER = {
    "generator": "sequential", "score": "tanh", "units": 256, "embedding_dim": 256, "dropout": 0.3,
    "max_history": 1024, "run": 512,
    "epochs": 14, "epoch_targets": 200_000, "batch_size": 8, "learning_rate": 0.003, "weight_decay": 0.01,
}
# What `tune` searches.
SPACE = {
    "learning_rate": (0.002, 0.015), "weight_decay": (0.01, 0.5), "embedding_decay": (1.0, 40.0),
    "epochs": [7, 14, 21], "dropout": [0.1, 0.3, 0.5],
}
