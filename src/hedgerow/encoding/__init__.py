"""Tables of any kind in, numeric features out: the schema, its inference, and the parsing of cells."""
