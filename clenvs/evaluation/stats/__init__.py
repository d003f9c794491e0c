"""From rewards to metrics, intervals, comparisons and plots. Nothing here plays."""
