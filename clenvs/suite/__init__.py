"""Many evaluations: the plan, the engines, the result store and the report."""
