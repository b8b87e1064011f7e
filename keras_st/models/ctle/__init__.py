"""CTLE (Lin et al., AAAI 2021)."""
