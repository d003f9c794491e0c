"""From rewards to figures, intervals, comparisons and plots. Nothing here plays."""
