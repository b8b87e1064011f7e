"""Travel-time baselines."""
