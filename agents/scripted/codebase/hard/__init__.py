"""Scripted agents of ``CL/CodebaseHard-v0``. They know the generator's words, and no world."""
