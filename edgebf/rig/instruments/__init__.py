"""One module for each family of instruments. Their libraries are imported only on connecting."""
