"""Cogment's trial datastore, as a protocol over a store."""
