"""Next-place models that are not networks."""
