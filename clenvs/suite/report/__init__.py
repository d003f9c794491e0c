"""The report on a store: the leaderboard, its plots, one HTML page and exports."""
