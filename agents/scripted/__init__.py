"""The reference agents of the six task domains, which scale every figure. None is a network."""
