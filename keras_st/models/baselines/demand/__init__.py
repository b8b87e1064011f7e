"""Demand baselines."""
