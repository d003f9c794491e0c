"""``CL/CodebaseHard-v0``: a large project with house rules that are written nowhere."""
