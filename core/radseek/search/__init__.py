"""From a query's vectors and words to hits: which studies may be returned, in what order, and why."""
