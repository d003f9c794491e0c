"""What every domain that is played in text shares."""
