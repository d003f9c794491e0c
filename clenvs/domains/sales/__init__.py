"""Sales prediction: forecast the weekly sales of a small retail chain."""
