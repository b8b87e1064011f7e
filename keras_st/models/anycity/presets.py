"""The options behind `fit("anycity")`, which tunes the shipped weights."""

# fmt: off
DEFAULT = {
    "regions_per_example": 32, "epochs": 8, "epoch_targets": 250_000,
    "batch_size": 8, "learning_rate": 0.001,
}
# What `tune` searches.
SPACE = {"learning_rate": (0.0002, 0.003), "epochs": [4, 8, 16]}
