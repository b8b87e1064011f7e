"""What a model is given, by task: options, schema, profile and batches. NumPy only."""
