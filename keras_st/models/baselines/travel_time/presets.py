"""The travel-time baselines' options. The networks train as `dueta` does."""

from keras_st.models.dueta.presets import DEFAULT

DEEPTRAVEL = {**DEFAULT, "graph": False}
CONSTGAT = {**DEFAULT, "high_order": 0, "hide": 0.1}
TREES = {"batch_size": 256, "epoch_targets": 6_000_000, "high_order": 0, "refit": 1}
AVERAGE = {"graph": False, "driver": False, "refit": 1}
