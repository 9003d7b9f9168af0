"""From the user's tables and arrays to the blocks of columns that the core reads."""
