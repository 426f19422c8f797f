"""The vector link, by which a vector calls its participants that are behind `serve`."""
