"""RL policies that learn within a lifetime, on stable-baselines3."""
