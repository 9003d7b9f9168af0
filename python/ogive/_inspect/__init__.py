"""A fitted model beside its data: summaries, importance, comparisons and the report."""
