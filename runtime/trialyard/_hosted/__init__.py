"""Other people's environments and models, as implementations."""
