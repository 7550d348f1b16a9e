"""What a user gets from a result: the summary, the figure, the page and the files."""
