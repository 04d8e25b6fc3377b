"""One module per job, holding the same computation in each peer library."""
