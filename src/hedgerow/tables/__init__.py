"""Tables of any kind in, numeric features out; and reading and writing files."""
