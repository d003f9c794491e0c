"""What the agents of Spectrum, Sales and Cohort are built on. Each adds only its model."""
