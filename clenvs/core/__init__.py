"""What every domain shares: schedules, keyed randomness, interfaces and Gymnasium adapters."""
