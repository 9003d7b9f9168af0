"""Typed views of the plain dicts that pass to and from the core, and into a file's notes.

They are only annotations: a value is the dict that the core made, and nothing is copied or checked
at run time. `tests/test_views.py` holds them to real values.

A view with `total=False` stands for a Rust enum. It has exactly one of its keys, which names the
variant. A tuple comes back from a file's notes as a list.
"""
