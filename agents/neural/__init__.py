"""The parts that learners are made of: a network for each world, all in one batched product."""
