"""The options behind `fit("dueta", preset=...)`. Any other keeps the default in its signature."""

# fmt: off
DEFAULT = {
    "epochs": 8, "epoch_targets": 3_000_000, "batch_size": 256, "learning_rate": 0.005,
    "weight_decay": 0.01, "embedding_decay": 1.5, "refit": 0.25,
}
PAPER = {
    "features": "published", "heads": 8, "node_units": 32,
    "hide": 0.0,
    "epochs": 20, "epoch_targets": 3_000_000, "batch_size": 256, "patience": 3, "learning_rate": 3e-5,
    "anneal": False, "clip_norm": None,
}
# What `tune` searches.
SPACE = {
    "learning_rate": (0.002, 0.012), "embedding_decay": (0.3, 8.0), "epochs": [5, 8, 12],
    "units": [16, 32, 64],
}
