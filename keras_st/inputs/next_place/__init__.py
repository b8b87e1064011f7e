"""The inputs of next-place models."""
