"""AnyCity: a pre-trained forecaster with no weight for a region."""
