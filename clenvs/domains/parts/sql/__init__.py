"""Runs the SQL that an agent writes, for any domain. ``sandbox.Sandbox`` is the way in."""
