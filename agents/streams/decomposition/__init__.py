"""Methods that split a network into a shared part and a part for each task."""
