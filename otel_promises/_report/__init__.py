"""Terminal and HTML output. Text from a trace is always escaped, so it cannot act as markup or a formula."""
