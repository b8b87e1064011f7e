"""Learning from another city, given as `source=`. Nothing here is needed once a model is fitted."""
