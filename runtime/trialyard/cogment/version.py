"""The release of Cogment's SDK that this package stands in for."""

__version__ = "2.10.1"
