"""The inputs of demand models."""
