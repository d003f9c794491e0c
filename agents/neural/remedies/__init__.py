"""Remedies for forgetting, as parts that don't care where the loss comes from.

None keeps a model or a random generator: each is plain state, which copies with its owner.
"""
