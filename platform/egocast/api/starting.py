"""Starting a dataset."""
