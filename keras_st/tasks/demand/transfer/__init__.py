"""Learning from another city, given as `source=`. Nothing here is needed once a model is fitted."""

from keras_st.tasks.demand.transfer.tuning import pretrain_then_tune

__all__ = ["pretrain_then_tune"]
