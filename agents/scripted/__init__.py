"""The reference agents of the task domains, which scale every metric. None is a network."""
