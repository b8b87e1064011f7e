"""ST-DAAN (Wang et al., IEEE TITS 2022)."""
