"""How a model is fitted, and what it then does: predict, evaluate, save, and answer requests."""
