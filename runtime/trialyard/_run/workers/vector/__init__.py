"""A vector whose rows are shared out among workers. Each plays its share on a `Vector`."""
