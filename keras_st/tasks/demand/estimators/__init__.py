"""Demand models that are not a single network."""
