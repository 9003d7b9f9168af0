"""From the user's tables and arrays to the blocks of columns that the core reads.

`read.py` is the way in for rows with a response: `read_table` goes through the `Arguments` once.
Rows to predict go through `Table.blocks_like`, in `tables.py`.
"""
