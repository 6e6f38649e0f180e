"""Text: words, values, units, Markdown, cue words, broken JSON, quotations, and repeated text held once."""
