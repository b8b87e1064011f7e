"""DeepMove (Feng et al., WWW 2018)."""
