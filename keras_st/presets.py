"""The options behind the zoo's rows. A `_PAPER` preset lists what it changes in the default."""

from typing import Any

Preset = dict[str, Any]

# Most papers train with plain Adam, and stop early.
PLAIN_ADAM: Preset = {
    "anneal": False,
    "weight_decay": 0.0,
    "embedding_decay": None,
    "clip_norm": None,
    "refit": 0.0,
}

SEASONAL: Preset = {"history": 8, "days": 7, "spread": 1, "typical": True, "hide": 0.005, "skip_quiet": True}
DMVST: Preset = SEASONAL | {"epochs": 15, "learning_rate": 0.004, "weight_decay": 0.3, "refit": 0.2}
DMVST |= {"xla": "auto"}
# DMVST-Net's comparison gives every model its context and its loss.
DMVST_CONTEXT: Preset = {
    "days": 0,
    "lead": 3,
    "typical": False,
    "hide": 0.0,
    "skip_quiet": False,
    "loss": "relative",
    "min_label": 10,
}
DMVST_TRAINING: Preset = DMVST_CONTEXT | PLAIN_ADAM | {"epochs": 100, "patience": 10, "learning_rate": 0.001}
DMVST_PAPER: Preset = (
    DMVST_TRAINING
    | {"patch_size": 9, "filters": 64, "lstm_units": 512, "head_units": (), "dtw": "fastdtw"}
    | {"run": 32, "regions_per_example": 2, "epoch_targets": 20_000, "xla": False}
)
STDAAN: Preset = {"history": 4, "days": 7, "spread": 4, "hide": 0.005, "run": 1}
STDAAN |= {"epochs": 10, "epoch_targets": 250_000, "learning_rate": 0.01, "weight_decay": 0.2}
STDAAN_PAPER: Preset = (
    PLAIN_ADAM
    | {"features": "minmax", "history": 3, "days": 0, "spread": 0, "hide": 0.0}
    | {"lstm_filters": (8, 16, 32), "conv_layers": 3, "conv_filters": 32, "tied": False, "key_side": 16}
    | {"target_weight": 1.0, "resemble": False}
    | {"batch_size": 8, "epochs": 50, "epoch_targets": 200_000, "patience": 5, "learning_rate": 0.001}
)
AUTO: Preset = SEASONAL | {"epochs": 15, "learning_rate": 0.004, "refit": 0.2}
REGRESSION: Preset = SEASONAL | {"run": 8, "refit": 1}
TREES: Preset = SEASONAL | {"run": 8, "epochs": 400, "learning_rate": 0.08, "patience": 40, "refit": 0.2}
XGBOOST_PAPER: Preset = DMVST_CONTEXT | {"epochs": 1_000, "learning_rate": 0.05, "refit": 0.0}
# These share no frames between targets, so a batch may as well hold unrelated times.
LAGS: Preset = {"run": 1, "batch_size": 16, "hide": 0.005}
LAGS |= {"epochs": 10, "learning_rate": 0.004, "weight_decay": 0.1, "refit": 0.2}
THREE_VIEWS: Preset = LAGS | {"history": 3, "days": 1, "weeks": 1}
MAPS: Preset = {
    "history": 6,
    "run": 1,
    "batch_size": 8,
    "epochs": 6,
    "epoch_targets": 150_000,
    "learning_rate": 0.01,
}
METAST: Preset = {"history": 8, "epochs": 10, "epoch_targets": 250_000, "learning_rate": 0.01}

POINTER: Preset = {"epochs": 14, "epoch_targets": 200_000, "batch_size": 32, "learning_rate": 0.006}
POINTER |= {"weight_decay": 0.05, "embedding_decay": 10.0, "refit": 0.2}
DEEPMOVE_PAPER: Preset = (
    {"generator": "sequential", "score": "tanh"}
    | {"units": 256, "embedding_dim": 256, "dropout": 0.3}
    | {"max_history": 1024, "run": 512, "batch_size": 8, "epochs": 20, "patience": 2, "learning_rate": 0.001}
    | {"weight_decay": 0.01, "embedding_decay": None, "refit": 0.0}
)
CTLE_PAPER: Preset = (
    PLAIN_ADAM
    | {"embedding_dim": 128, "depth": 4, "heads": 8, "feed_forward": 512, "encoding": "temporal"}
    | {"reach": None, "fine_tune": True, "pretrain": 1.0, "max_history": 64, "run": 32}
    | {"batch_size": 16, "epochs": 5, "learning_rate": 0.0001}
)
RECURRENT: Preset = {"max_history": 64, "run": 32, "batch_size": 16}
RECURRENT |= {"epochs": 15, "epoch_targets": 200_000, "learning_rate": 0.04, "weight_decay": 0.3}
COUNTING: Preset = {"max_history": 10_000}

ROUTES: Preset = {"batch_size": 256, "epochs": 8, "epoch_targets": 3_000_000, "learning_rate": 0.005}
ROUTES |= {"weight_decay": 0.01, "embedding_decay": 1.5, "refit": 0.25}
DUETA_PAPER: Preset = (
    PLAIN_ADAM
    | {"features": "published", "heads": 8, "node_units": 32, "hide": 0.0}
    | {"epochs": 20, "patience": 3, "learning_rate": 3e-5}
)
ETA_TREES: Preset = {"batch_size": 256, "epoch_targets": 6_000_000, "high_order": 0, "refit": 1}
