"""Other people's Gymnasium environments, put on a schedule."""
