"""Cohort studies: estimate survival across a population, from one biased study at a time."""
