"""The two arms, probes, figures with their intervals, and the audit."""
