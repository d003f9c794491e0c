"""Networks that train during the lifetime: one for each world, all in one batched product."""
