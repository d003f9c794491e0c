"""Blind spectrum monitoring: find the resident transmitters of a band, silent ones too."""
