"""One file for each command, named after it and holding a function ``command`` whose docstring is its help.

Every file here is imported for ``--help``, so it imports the library only inside its functions.
"""
