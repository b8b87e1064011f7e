"""The inputs of travel-time models."""
