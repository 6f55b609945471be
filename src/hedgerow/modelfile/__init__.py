"""One file of JSON and arrays. Loading runs no code from it. docs/model-file.md describes the format."""
