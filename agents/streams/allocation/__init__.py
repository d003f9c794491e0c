"""Methods that give each task some of the weights or units of one network."""
