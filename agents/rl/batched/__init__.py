"""On-policy learners that many lanes feed: one for each world, all in one batched product."""
