"""DuETA (Huang et al., CIKM 2022)."""
