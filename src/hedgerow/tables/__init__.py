"""Reading and writing files, and the labels in them."""
