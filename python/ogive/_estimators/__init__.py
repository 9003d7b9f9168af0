"""The estimators of tables, their parameters, and the value that a fit gives them."""
