"""DMVST-Net (Yao et al., AAAI 2018)."""
