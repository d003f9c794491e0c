"""The reference agents of Spectrum."""
