"""A vector whose rows are divided among workers. One worker's rows are called a share."""
