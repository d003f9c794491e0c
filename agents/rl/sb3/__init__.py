"""The policies that run on stable-baselines3."""
