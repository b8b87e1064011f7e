"""City data and its readers. Nothing here imports Keras."""
