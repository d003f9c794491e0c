"""Image streams: an instance is a batch of images to label, and a concept is a task."""
