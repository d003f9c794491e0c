"""What Spectrum, Sales and Cohort are built on: one look, one answer and one reward."""
