"""The reference agents of the task domains, which scale every figure. None is a network."""
