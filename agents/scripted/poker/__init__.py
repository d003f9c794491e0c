"""Poker's reference agents: one planner, given the true opponent, the prior or a posterior."""
