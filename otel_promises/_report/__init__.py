"""Results as text. Whatever comes from a trace stays text: it is never markup, an escape or a formula."""
