"""Travel-time models that are not networks."""
