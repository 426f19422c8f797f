"""Reports: how well each variant played the tasks of a run, and whether they differ."""
