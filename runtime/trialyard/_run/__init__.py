"""`Runner`, through which every trial and run starts, with planning, resuming and forks."""
