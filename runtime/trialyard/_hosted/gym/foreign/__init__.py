"""Other libraries' vectors, which have Gymnasium's vector API and seed their own rows."""
