"""Next-place baselines."""
