"""The reference agents of Cohort."""
