"""A report as one HTML page, which needs no network and has no script."""
