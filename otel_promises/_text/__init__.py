"""Reading text: words, values, units, Markdown and cue words. Nothing here knows about runs."""
